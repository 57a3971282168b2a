//! The layers that a compile can be asked for, each with the type that it gives.

use natron_inputs::Compiled;
use natron_model::{Diagnostic, Diagnostics, Layer, LowState};
use natron_value::Map;

pub trait CompileLayer {
    const LAYER: Layer;
    type Output;

    /// Takes a compile whose trail has been followed.
    fn read(compiled: Compiled) -> Result<Self::Output, Diagnostics>;
}

macro_rules! layers {
    ($($layer:ident => $variant:ident($output:ty);)*) => {$(
        #[doc = concat!("[`Layer::", stringify!($layer), "`].")]
        pub struct $layer;

        impl CompileLayer for $layer {
            const LAYER: Layer = Layer::$layer;
            type Output = $output;

            fn read(compiled: Compiled) -> Result<$output, Diagnostics> {
                match compiled {
                    Compiled::$variant(output) => Ok(output),
                    _ => Err(Diagnostic::new("a compile does not fit its request").into()),
                }
            }
        }
    )*};
}

layers! {
    Top => Top(Map);
    High => High(Map);
    LowAsWritten => Low(LowState);
    Low => Low(LowState);
    Plan => Plan(natron_model::plan::RunOrder);
}
