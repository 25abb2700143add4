//! The Python interpreter that a workload ran in.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Stop;

/// An interpreter that has all that the workload needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub version: String,
    pub torch_version: Option<String>,
}

/// Why a workload in Python could not be tried. A text says what is wrong.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum PythonObstacle {
    NoInterpreter(String),
    NoTorch(String),
    Stopped(Stop),
}
