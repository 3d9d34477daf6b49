//! Links the installed static libraries, so that a program needs no search path when it starts.

use std::process::Command;

fn main() {
    let wanted = concat!("pytensor-run >= ", env!("CARGO_PKG_VERSION"));
    let found = Command::new("pkg-config")
        .args(["--print-errors", "--variable=libdir", wanted])
        .output()
        .expect("pkg-config is not installed");
    assert!(
        found.status.success(),
        "install the C library, and add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH\n{}",
        String::from_utf8_lossy(&found.stderr)
    );
    // pkg-config escapes the spaces of a path.
    let folder = String::from_utf8_lossy(&found.stdout).trim().replace("\\ ", " ");
    println!("cargo:rustc-link-search=native={folder}");
    for library in ["pytensor-run", "pytensor"] {
        println!("cargo:rustc-link-lib=static={library}");
        println!("cargo:rerun-if-changed={folder}/lib{library}.a");
    }
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
}
