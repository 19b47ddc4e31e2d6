//! Update rules: from a gradient to a step, one coordinate at a time.
//!
//! In the recurrences `g` is the batch's mean gradient, `t` counts updates from 1, state starts at
//! zero, and the step is subtracted from the parameter.

mod adagrad;
mod adam;
mod catalogue;
mod compiled;
mod momentum;
mod sparse;
mod update;
mod writer;

use std::fmt;
use std::sync::Arc;

pub(crate) use compiled::{Compiled, Coordinates, FusedSteps, ONES};
pub(crate) use momentum::Sgd;
pub(crate) use update::{Step, Updater};
pub(crate) use writer::{FusedLoop, Writer};

/// The default `beta` of `momentum`.
pub(crate) const USUAL_MOMENTUM: f64 = 0.9;

/// An update rule that keeps `STATE` floats for each parameter.
///
/// Write it as scalar code. [`AnyRule::new`] compiles it into the vector loops, after which it runs
/// under every strategy and engine.
///
/// Hogwild's threads read and write the first two floats as one, and likewise the next two. So put
/// floats that must agree, such as Adam's moments, in such a pair.
///
/// ```
/// use sgdlab::{AnyRule, Rule};
///
/// /// Steps by the sign of the gradient.
/// struct Sign;
///
/// impl Rule<0> for Sign {
///     type Coefficients = f32;
///
///     fn prepare(&self, lr: f32, _t: u64) -> f32 {
///         lr
///     }
///
///     #[inline(always)]
///     fn step(lr: f32, g: f32, _state: &mut [f32; 0]) -> f32 {
///         if g == 0.0 { 0.0 } else { lr.copysign(g) }
///     }
/// }
///
/// assert_eq!(AnyRule::new("sign", Sign).to_string(), "sign");
/// ```
pub trait Rule<const STATE: usize>: Send + Sync + 'static {
    /// What all coordinates of one step share.
    type Coefficients: Copy;

    /// Called once for each step, with the step size and the update's number, from 1.
    fn prepare(&self, lr: f32, t: u64) -> Self::Coefficients;

    /// The amount to subtract from a parameter whose gradient is `g`. Its state starts at zero.
    ///
    /// Mark it `#[inline(always)]`, or it may not be vectorized. It must be finite when `g` and the
    /// state are all zero, since it also runs on the padding after the last parameter.
    fn step(coefficients: Self::Coefficients, g: f32, state: &mut [f32; STATE]) -> f32;

    /// The step that a steady gradient of 1 would make, in the state that the latest step left.
    ///
    /// `--l1` shrinks a weight in proportion to it, and refuses a rule that gives none.
    #[inline(always)]
    fn step_size(_coefficients: Self::Coefficients, _state: &[f32; STATE]) -> Option<f32> {
        None
    }
}

/// A rule ready to run: a built-in one, parsed from text such as `adam:beta1=0.8`, or your own.
///
/// Two are equal if they are spelt alike, and both are built in or neither is.
#[derive(Clone)]
pub struct AnyRule {
    spelling: String,
    is_built_in: bool,
    /// None for Newton's method, which is not a rule on coordinates.
    compiled: Option<Arc<dyn Compiled>>,
}

impl AnyRule {
    /// Compiles `rule`. Results record it as `name`, which should tell its settings apart.
    pub fn new<const STATE: usize>(name: impl fmt::Display, rule: impl Rule<STATE>) -> Self {
        let compiled = Some(compiled::compile(rule));
        Self { spelling: name.to_string(), is_built_in: false, compiled }
    }

    pub(crate) fn compiled(&self) -> Option<&dyn Compiled> {
        self.compiled.as_deref()
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    fn is_among(&self, names: &[&str]) -> bool {
        self.is_built_in && names.contains(&self.spelling.split(':').next().unwrap_or_default())
    }

    /// Whether scaling a parameter's gradients scales its steps alike.
    pub(crate) fn is_proportional(&self) -> bool {
        self.is_among(&["sgd", "momentum", "nesterov"])
    }

    pub(crate) fn is_newton(&self) -> bool {
        self.compiled.is_none()
    }
}

/// Plain SGD.
impl Default for AnyRule {
    fn default() -> Self {
        Self { is_built_in: true, ..Self::new("sgd", momentum::Sgd) }
    }
}

impl PartialEq for AnyRule {
    fn eq(&self, other: &Self) -> bool {
        (&self.spelling, self.is_built_in) == (&other.spelling, other.is_built_in)
    }
}

impl fmt::Display for AnyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}

impl fmt::Debug for AnyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyRule").field(&self.spelling).finish()
    }
}

/// A moving average's weights on the old value and the new.
#[derive(Clone, Copy)]
struct Decay {
    old: f32,
    new: f32,
}

impl Decay {
    fn new(beta: f64) -> Self {
        Self { old: beta as f32, new: (1.0 - beta) as f32 }
    }

    #[inline(always)]
    fn update(self, average: &mut f32, value: f32) -> f32 {
        *average = self.old * *average + self.new * value;
        *average
    }
}
