//! An objective of two parameters on a grid, which is stored because a report cannot call the objective.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::folder::{Filed, digest};
use crate::run::settings::Config;
use crate::run::train::{Outcome, REVISION};

/// `surfaces/*.json`
#[derive(Serialize, Deserialize)]
pub(crate) struct Surface {
    pub format: u32,
    /// Its problem's [`key`](Self::key), which names its file.
    pub problem: String,
    /// The least and the greatest value of each parameter.
    pub ends: [[f64; 2]; 2],
    pub solution: Option<[f64; 2]>,
    /// A square grid, with a row for each value of the second parameter. None where the objective has no value.
    pub values: Vec<Vec<Option<f64>>>,
}

impl Surface {
    /// Of the function that runs with this `config` minimize, on the data with this `fingerprint`.
    pub fn key(fingerprint: &str, config: &Map<String, Value>) -> String {
        let given = Config::defining_the_function().filter_map(|name| config.get_key_value(name));
        digest(&(fingerprint, Vec::from_iter(given)))
    }

    pub fn key_of(run: &Outcome) -> String {
        Self::key(&run.data.fingerprint, &run.config)
    }

    /// The parameters at a column and a row of the grid, or between those.
    pub fn place(&self, at: [f64; 2]) -> [f64; 2] {
        let last = (self.values.len() - 1) as f64;
        [0, 1].map(|axis| {
            let [low, high] = self.ends[axis];
            low + (high - low) * at[axis] / last
        })
    }
}

impl Filed for Surface {
    const SHELF: &str = "surfaces";

    /// A study makes it again each time, so it is never outdated.
    fn revision(&self) -> u32 {
        REVISION
    }

    fn defect(&self) -> Option<&'static str> {
        let side = self.values.len();
        let is_sound = side > 1 && self.values.iter().all(|row| row.len() == side);
        (!is_sound).then_some("its grid is not square")
    }
}
