//! Containers, images, networks and volumes, over the Engine API that Docker and podman serve.

mod client;
mod container;
mod functions;
mod image;
mod input;
mod names;
mod network;
mod scene;
mod stamp;
#[cfg(test)]
mod tests;
mod volume;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    container::register(library);
    image::register(library);
    network::register(library);
    volume::register(library);
}
