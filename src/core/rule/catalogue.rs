//! The built-in rules by name, with their options.

use std::str::FromStr;

use super::adagrad::{AdaDelta, AdaGrad, RmsProp};
use super::adam::{AdaMax, Adam, AmsGrad, Average, Moments, NAdam};
use super::compiled::compile;
use super::momentum::{Momentum, Nesterov, Sgd};
use super::{AnyRule, Decay};
use crate::support::choice::{BELOW_ONE, Options, POSITIVE, Range, unknown};
use crate::support::error::{Error, Result, refuse};

const NAMES: [&str; 11] = [
    "sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam", "adamax", "nadam",
    "amsgrad", "newton",
];

/// Negative momentum cancels the momentum that asynchrony adds.
const SIGNED: Range =
    Range { holds: |x| (x as f32).abs() < 1.0, wanted: "a number above -1 and below 1" };

impl FromStr for AnyRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Options::parse(text)?;
        let o = &mut options;
        let compiled = match o.name() {
            "sgd" => Some(compile(Sgd)),
            "momentum" => Some(compile(Momentum(Decay::new(o.number(
                "beta",
                super::USUAL_MOMENTUM,
                SIGNED,
            )?)))),
            "nesterov" => Some(compile(Nesterov { beta: o.number("beta", 0.9, SIGNED)? as f32 })),
            "adagrad" => Some(compile(AdaGrad { eps: eps(o, 1e-7)? })),
            "rmsprop" => {
                let decay = Decay::new(o.number("beta", 0.9, BELOW_ONE)?);
                Some(compile(RmsProp { decay, eps: eps(o, 1e-7)? }))
            }
            "adadelta" => {
                let beta = o.number("beta", 0.9, BELOW_ONE)?;
                let steps = Decay::new(o.number("beta2", beta, BELOW_ONE)?);
                Some(compile(AdaDelta { gradients: Decay::new(beta), steps, eps: eps(o, 1e-7)? }))
            }
            "adam" => Some(compile(Adam(moments(o)?))),
            "adamax" => Some(compile(AdaMax(moments(o)?))),
            "nadam" => Some(compile(NAdam(moments(o)?))),
            "amsgrad" => Some(compile(AmsGrad(moments(o)?))),
            "newton" => None,
            "gd" | "gradient-descent" | "batch" | "full" | "full-batch" => {
                refuse!(
                    "gradient descent is the rule sgd on all the rows at once: give --batch full"
                )
            }
            other => return Err(unknown("rule", other, &NAMES)),
        };
        Ok(Self { spelling: options.finish()?, is_built_in: true, compiled })
    }
}

/// Zero would turn a constant column's zero gradient into NaN.
fn eps(options: &mut Options<'_>, default: f64) -> Result<f32> {
    Ok(options.number("eps", default, POSITIVE)? as f32)
}

fn moments(options: &mut Options<'_>) -> Result<Moments> {
    Ok(Moments {
        first: Average::new(options.number("beta1", 0.9, BELOW_ONE)?),
        second: Average::new(options.number("beta2", 0.999, BELOW_ONE)?),
        eps: eps(options, 1e-8)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::kernel::{Floats, Kernels, LANES};
    use crate::core::rule::{Coordinates, Step};

    fn steps(rule: &str) -> Vec<f32> {
        let rule: AnyRule = rule.parse().unwrap();
        let rule = rule.compiled().unwrap();
        let mut state = Floats::zeros(rule.planes() * LANES);
        let step = |(t, g)| {
            let mut g = Floats::copy_of(&[g]);
            let step =
                Step { lr: 0.1, t, scale: 1.0, penalty: Default::default(), is_damped: false };
            rule.steps(
                Kernels::best(),
                &step,
                Coordinates {
                    g: &mut g,
                    w: &mut [],
                    rates: &[],
                    factors: &crate::core::rule::ONES,
                    shows: true,
                },
                &mut state,
            );
            assert_eq!(g[1], 0.0, "a zero gradient moved its parameter");
            g[0]
        };
        (1..).zip([3.0, -1.0, 0.5, 2.0]).map(step).collect()
    }

    #[test]
    fn every_rule_first_steps_downhill() {
        for name in NAMES.iter().filter(|name| **name != "newton") {
            assert!(steps(name)[0] > 0.0, "{name}");
        }
    }

    #[test]
    fn special_cases_coincide() {
        for (special, plain) in [
            ("momentum:beta=0", "sgd"),
            ("nesterov:beta=0", "sgd"),
            ("nadam:beta1=0", "adam:beta1=0"),
            ("adam:beta1=0:beta2=0", "rmsprop:beta=0"),
            ("adamax:beta1=0:beta2=0", "rmsprop:beta=0"),
        ] {
            for (a, b) in steps(special).into_iter().zip(steps(plain)) {
                assert!((a - b).abs() < 1e-6, "{special}: {a} against {b}");
            }
        }
    }

    #[test]
    fn a_users_rule_does_not_pass_for_the_built_in_one_of_its_name() {
        assert_eq!(AnyRule::default(), "sgd".parse().unwrap());
        assert_ne!(AnyRule::new("sgd", Sgd), AnyRule::default());
        assert!("momentum:beta=0".parse::<AnyRule>().unwrap().is_proportional());
        assert!(!AnyRule::new("momentum", Sgd).is_proportional());
    }

    #[test]
    fn equal_rules_are_spelt_alike() {
        let rule: AnyRule = "adam:eps=1e-6:beta2=0.999:beta1=.8".parse().unwrap();
        assert_eq!(rule.to_string(), "adam:beta1=0.8:eps=0.000001");
    }
}
