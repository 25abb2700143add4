//! What every runtime call goes through.

/// Defines exported runtime functions. Each starts the runtime if need be, and is refused if there is no device.
macro_rules! hip_api {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $type),*) -> u32 {
            let body = |_| -> $crate::status::Status { $body };
            $crate::status::code($crate::runtime::Device::current().and_then(body))
        }
    )*};
}
