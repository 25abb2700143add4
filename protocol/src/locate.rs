//! Where CUPTI may be. The driver does not come with it, and pip's wheels have no unversioned name.

use std::env::split_paths;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const MAJORS: [u32; 2] = [13, 12];
const IN_TOOLKIT: [&str; 4] = ["lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib"];
const IN_SITE_PACKAGES: [&str; 2] = ["nvidia/cuda_cupti/lib", "nvidia/cu[0-9]*/lib"];

/// Names to try in order: the newest CUPTI that the driver supports, wherever it is, and one too new only last.
pub fn candidates(driver_major: u32, variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let folders = folder_patterns(variable);
    let mut majors = MAJORS;
    majors.sort_by_key(|&major| major > driver_major);
    let for_major = |major| {
        let name = format!("libcupti.so.{major}");
        let found = folders
            .iter()
            .filter_map(|folder| glob::glob(&format!("{folder}/{name}")).ok())
            .flatten()
            .flatten();
        // A bare name is for the loader to find.
        std::iter::once(PathBuf::from(&name)).chain(found).collect::<Vec<_>>()
    };
    majors.into_iter().flat_map(for_major).collect()
}

fn folder_patterns(variable: impl Fn(&str) -> Option<OsString>) -> Vec<String> {
    let literal = |path: &Path| glob::Pattern::escape(&path.to_string_lossy());
    let listed = |names: &[&str]| -> Vec<String> {
        let paths = names
            .iter()
            .filter_map(|name| variable(name))
            .flat_map(|list| split_paths(&list).collect::<Vec<_>>());
        paths.filter(|path| path.is_absolute()).map(|path| literal(&path)).collect()
    };
    let under = |roots: Vec<String>, tails: &[&str]| -> Vec<String> {
        roots.iter().flat_map(|root| tails.iter().map(move |tail| format!("{root}/{tail}"))).collect()
    };
    let fixed = |patterns: &[&str]| patterns.iter().map(|pattern| (*pattern).to_owned()).collect::<Vec<_>>();

    let toolkits = [
        listed(&["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]),
        fixed(&["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"]),
    ];
    let pythons = [
        listed(&["VIRTUAL_ENV", "CONDA_PREFIX"]),
        under(listed(&["PATH"]), &[".."]),
        under(listed(&["HOME"]), &[".local", ".pyenv/versions/*"]),
        fixed(&["/usr/local", "/usr"]),
    ];
    let site_packages = [listed(&["PYTHONPATH"]), under(pythons.concat(), &["lib*/python3*/*-packages"])];
    [under(toolkits.concat(), &IN_TOOLKIT), under(site_packages.concat(), &IN_SITE_PACKAGES)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Creates the files under a new root, and gives the candidates among them, in order.
    fn found(driver_major: u32, variables: &[(&str, &str)], files: &[&str]) -> Vec<String> {
        let root = tempfile::Builder::new().prefix("odd [name]").tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, to)| root.path().join(to).into())
        };
        let real_root = root.path().canonicalize().unwrap();
        let relative = |path: PathBuf| {
            Some(path.canonicalize().ok()?.strip_prefix(&real_root).ok()?.display().to_string())
        };
        candidates(driver_major, variable).into_iter().filter_map(relative).collect()
    }

    const TOOLKIT_12: &str = "cuda/extras/CUPTI/lib64/libcupti.so.12";
    const WHEEL_12: &str = "venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12";
    const WHEEL_13: &str = "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13";

    #[test]
    fn the_driver_decides_which_version_comes_first() {
        let (variables, files) =
            ([("CUDA_HOME", "cuda"), ("VIRTUAL_ENV", "venv")], [TOOLKIT_12, WHEEL_12, WHEEL_13]);
        assert_eq!(found(12, &variables, &files), [TOOLKIT_12, WHEEL_12, WHEEL_13]);
        assert_eq!(found(13, &variables, &files), [WHEEL_13, TOOLKIT_12, WHEEL_12]);
    }

    #[test]
    fn wheels_are_found_beside_a_python_on_the_path() {
        assert_eq!(found(13, &[("PATH", "venv/bin")], &["venv/bin/python3", WHEEL_13]), [WHEEL_13]);
    }

    #[test]
    fn the_loader_is_asked_first() {
        assert_eq!(candidates(12, |_| None)[0], Path::new("libcupti.so.12"));
    }
}
