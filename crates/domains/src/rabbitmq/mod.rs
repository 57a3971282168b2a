//! The message broker RabbitMQ, through `rabbitmqctl`.

mod functions;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
}
