//! A compressed vector as 32-bit words. Every engine decodes the same words, so all get the same bits.

use super::Kind;
use crate::support::random::{self, Purpose};

/// A compressor, for one run.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub(super) kind: Kind,
    /// Feedback needs an error smaller than the vector. Without it, a random compressor is unbiased instead.
    pub has_feedback: bool,
}

impl Codec {
    /// The size of a vector of `d` values, without the numbers that frame any message.
    pub fn bytes(self, d: usize) -> usize {
        match self.kind {
            Kind::None => 4 * d,
            Kind::TopK(entries) => 8 * entries.of(d),
            Kind::RandK(entries) => 4 * entries.of(d),
            Kind::Qsgd { levels } => 4 + (d * width(levels)).div_ceil(8),
            Kind::Sign => 4 + d.div_ceil(8),
        }
    }

    /// `label` names this one message's random stream, among those of `seed`.
    pub fn encode(self, v: &[f32], seed: u64, label: [u64; 2], code: &mut Vec<u32>) {
        let d = v.len();
        code.clear();
        match self.kind {
            Kind::None => code.extend(v.iter().map(|value| value.to_bits())),
            Kind::TopK(entries) => {
                // Sizes sort as their bits do. They are inverted so that the largest, then the first, come first.
                let key = |(at, value): (u64, &f32)| u64::from(!value.abs().to_bits()) << 32 | at;
                let mut keys: Vec<u64> = (0..).zip(v).map(key).collect();
                keys.select_nth_unstable(entries.of(d) - 1);
                let places = keys[..entries.of(d)].iter().map(|key| *key as u32);
                code.extend(places.flat_map(|at| [at, v[at as usize].to_bits()]));
            }
            Kind::RandK(entries) => {
                let k = entries.of(d);
                let scale = if self.has_feedback { 1.0 } else { d as f32 / k as f32 };
                // The receiver draws the same places from the label.
                let label = label.map(|part| part as u32);
                code.extend(label);
                code.extend(
                    places(seed, label, k, d).iter().map(|at| (scale * v[*at as usize]).to_bits()),
                );
            }
            Kind::Qsgd { levels } => {
                let (s, random) =
                    (f64::from(levels), &mut random::stream(seed, Purpose::Compression, label));
                let norm = v.iter().map(|value| f64::from(*value).powi(2)).sum::<f64>().sqrt();
                let variance = (d as f64 / (s * s)).min((d as f64).sqrt() / s);
                let unit = norm / s / if self.has_feedback { 1.0 + variance } else { 1.0 };
                code.push((unit as f32).to_bits());
                let field = |value: &f32| {
                    let level =
                        (f64::from(value.abs()) / norm * s + 1.0 - random::uniform(random)) as u32;
                    level.min(levels) << 1 | u32::from(*value < 0.0)
                };
                pack(v.iter().map(field), width(levels), code);
            }
            Kind::Sign => {
                let mean = v.iter().map(|value| f64::from(value.abs())).sum::<f64>() / d as f64;
                code.push((mean as f32).to_bits());
                pack(v.iter().map(|value| u32::from(*value < 0.0)), 1, code);
                // The sign of zero is zero, which one bit cannot say.
                if v.contains(&0.0) {
                    pack(v.iter().map(|value| u32::from(*value == 0.0)), 1, code);
                }
            }
        }
    }

    pub fn decode(self, code: &[u32], seed: u64, v: &mut [f32]) {
        let (d, scale) = (v.len(), f32::from_bits(code[0]));
        let signed = |is_negative: u32, size: f32| if is_negative == 1 { -size } else { size };
        v.fill(0.0);
        match self.kind {
            Kind::None => v.copy_from_slice(bytemuck::cast_slice(code)),
            Kind::TopK(_) => {
                code.as_chunks()
                    .0
                    .iter()
                    .for_each(|[at, bits]| v[*at as usize] = f32::from_bits(*bits));
            }
            Kind::RandK(entries) => {
                let places = places(seed, [code[0], code[1]], entries.of(d), d);
                places
                    .iter()
                    .zip(&code[2..])
                    .for_each(|(at, bits)| v[*at as usize] = f32::from_bits(*bits));
            }
            Kind::Qsgd { levels } => {
                for (at, value) in v.iter_mut().enumerate() {
                    let field = unpack(&code[1..], width(levels), at);
                    *value = signed(field & 1, scale * (field >> 1) as f32);
                }
            }
            Kind::Sign => {
                let (signs, zeros) = code[1..].split_at(d.div_ceil(32));
                for at in (0..d).filter(|at| zeros.is_empty() || unpack(zeros, 1, *at) == 0) {
                    v[at] = signed(unpack(signs, 1, at), scale);
                }
            }
        }
    }
}

fn places(seed: u64, label: [u32; 2], k: usize, d: usize) -> Vec<u32> {
    let mut places: Vec<u32> = (0..d as u32).collect();
    random::choose(
        &mut random::stream(seed, Purpose::Compression, label.map(u64::from)),
        &mut places,
        k,
    );
    places.truncate(k);
    places
}

/// The bits of a sign, and of a level from 0 to `levels`.
fn width(levels: u32) -> usize {
    2 + levels.ilog2() as usize
}

fn pack(fields: impl Iterator<Item = u32>, width: usize, code: &mut Vec<u32>) {
    let (mut pending, mut bits) = (0u64, 0);
    for field in fields {
        (pending, bits) = (pending | u64::from(field) << bits, bits + width);
        if bits >= 32 {
            code.push(pending as u32);
            (pending, bits) = (pending >> 32, bits - 32);
        }
    }
    code.extend((bits > 0).then_some(pending as u32));
}

fn unpack(words: &[u32], width: usize, at: usize) -> u32 {
    let (word, shift) = (at * width / 32, at * width % 32);
    let pair = u64::from(words[word]) | u64::from(words.get(word + 1).copied().unwrap_or(0)) << 32;
    (pair >> shift & ((1 << width) - 1)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codec(text: &str, has_feedback: bool) -> Codec {
        text.parse::<super::super::Compressor>().unwrap().codec(has_feedback)
    }

    fn compressed(codec: Codec, v: &[f32], draw: u64) -> (Vec<f32>, usize) {
        let (mut code, mut q) = (Vec::new(), vec![f32::NAN; v.len()]);
        codec.encode(v, 3, [0, draw], &mut code);
        codec.decode(&code, 3, &mut q);
        (q, size_of_val(&code[..]))
    }

    #[test]
    fn ties_go_to_the_lower_index_and_zero_stays_zero() {
        let v = [1.0, -3.0, 0.0, 3.0, -3.0];
        assert_eq!(compressed(codec("top-k:k=2", false), &v, 0).0, [0.0, -3.0, 0.0, 3.0, 0.0]);
        assert_eq!(compressed(codec("sign", false), &v, 0).0, [2.0, -2.0, 0.0, 2.0, -2.0]);
        for text in ["top-k", "rand-k", "qsgd", "sign"] {
            assert_eq!(compressed(codec(text, true), &[0.0; 40], 0).0, [0.0; 40], "{text}");
        }
    }

    #[test]
    fn a_code_has_its_stated_size_but_for_a_label_or_padding() {
        let v: Vec<f32> = (1..=1001).map(|at| (at as f32).sin()).collect();
        for (text, bytes) in [
            ("top-k:k=7", 56),
            ("rand-k", 40),
            ("qsgd", 755),
            ("qsgd:levels=15", 630),
            ("sign", 130),
        ] {
            assert_eq!(codec(text, true).bytes(v.len()), bytes, "{text}");
            assert!(
                (bytes..=bytes + 8).contains(&compressed(codec(text, true), &v, 0).1),
                "{text}"
            );
        }
    }

    #[test]
    fn random_compressors_have_their_mean_and_variance() {
        const DRAWS: u64 = 40_000;
        let v = [3.0, -1.0, 0.5, 0.0, -2.0, 0.25, 1.5, -0.75];
        let squares: f64 = v.iter().map(|v| f64::from(v * v)).sum();
        let rounding = |v: &f32| (f64::from(v.abs()) / squares.sqrt() * 2.0).fract();
        let qsgd: f64 = v.iter().map(rounding).map(|p| p * (1.0 - p) * squares / 4.0).sum();
        let shrunk = 1.0 / (1.0 + 8f64.sqrt() / 2.0);
        for (text, has_feedback, factor, variance) in [
            ("rand-k:k=2", false, 1.0, 3.0 * squares),
            ("rand-k:k=2", true, 0.25, 0.25 * 0.75 * squares),
            ("qsgd:levels=2", false, 1.0, qsgd),
            ("qsgd:levels=2", true, shrunk, shrunk * shrunk * qsgd),
        ] {
            let (mut errors, mut spread) = ([0.0; 8], 0.0);
            for draw in 0..DRAWS {
                for (at, q) in compressed(codec(text, has_feedback), &v, draw).0.iter().enumerate()
                {
                    let error = f64::from(*q) - factor * f64::from(v[at]);
                    errors[at] += error / DRAWS as f64;
                    spread += error * error / DRAWS as f64;
                }
            }
            let standard_error = (variance / DRAWS as f64).sqrt();
            assert!(
                errors.iter().all(|error| error.abs() < 3.0 * standard_error),
                "{text}: {errors:?}"
            );
            assert!((spread / variance - 1.0).abs() < 0.02, "{text}: {spread}, not {variance}");
        }
    }
}
