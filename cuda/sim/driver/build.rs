fn main() {
    let kernels = "../../kernels";
    println!("cargo::rerun-if-changed={kernels}");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete");
    cc::Build::new().flag("-xc").file(format!("{kernels}/kernels.cu")).compile("kernels");
}
