//! The functions that map an additive model's raw scores to its predictions. They use `libm`, to be portable.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Identity,
    /// The prediction is the exponential of the score.
    Log,
    /// One score: the log-odds of class 1 against class 0.
    Logit,
    /// One score for each class.
    Softmax,
}

impl Link {
    pub fn is_classification(self) -> bool {
        matches!(self, Self::Logit | Self::Softmax)
    }

    pub fn get_prediction_count(self, score_count: usize) -> usize {
        if self == Self::Logit { 2 } else { score_count }
    }

    /// Converts finite `scores`, of shape (rows, `score_count`), to values or probabilities.
    pub fn write_predictions(self, scores: &[f64], score_count: usize, output: &mut [f64]) {
        match self {
            Self::Identity => output.copy_from_slice(scores),
            Self::Log => output.iter_mut().zip(scores).for_each(|(value, &score)| {
                *value = libm::exp(score).min(f64::MAX);
            }),
            Self::Logit => output.as_chunks_mut().0.iter_mut().zip(scores).for_each(|(probabilities, &score)| {
                let odds = libm::exp(-score.abs());
                let (low, high) = (odds / (1.0 + odds), 1.0 / (1.0 + odds));
                *probabilities = std::hint::select_unpredictable(score > 0.0, [low, high], [high, low]);
            }),
            Self::Softmax => {
                for (probabilities, scores) in output.chunks_mut(score_count).zip(scores.chunks(score_count)) {
                    let max_score = scores[find_first_max(scores)];
                    probabilities.iter_mut().zip(scores).for_each(|(term, score)| *term = libm::exp(score - max_score));
                    let total: f64 = probabilities.iter().sum();
                    probabilities.iter_mut().for_each(|term| *term /= total);
                }
            }
        }
    }

    /// Writes each row's class index. Of tied classes, the lowest index wins.
    pub fn write_labels(self, scores: &[f64], score_count: usize, output: &mut [i64]) {
        for (label, scores) in output.iter_mut().zip(scores.chunks(score_count)) {
            *label = if self == Self::Logit { i64::from(scores[0] > 0.0) } else { find_first_max(scores) as i64 };
        }
    }
}

fn find_first_max(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}
