//! Loops over sparse rows. They are scalar: a vector gather is no faster than its loads.

use super::Drawn;

/// Rows of words: the label, the columns, then the values.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub words: &'a [u32],
    pub starts: &'a [usize],
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub label: f32,
    pub columns: &'a [u32],
    pub values: &'a [f32],
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn words(&self, row: u32) -> &'a [u32] {
        &self.words[self.starts[row as usize]..self.starts[row as usize + 1]]
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> Row<'a> {
        let words = self.words(row);
        let (columns, values) = words[1..].split_at(words.len() / 2);
        Row { label: f32::from_bits(words[0]), columns, values: bytemuck::must_cast_slice(values) }
    }

    #[inline(always)]
    pub fn prefetch(&self, drawn: &Drawn<'_>, at: usize) {
        drawn.prefetch_indirectly(
            at,
            |row| &self.starts[row as usize..][..2],
            |row| self.words(row),
        );
    }

    /// Calls `each` with the drawn rows, prefetching those that follow.
    #[inline(always)]
    pub fn for_each(&self, drawn: Drawn<'_>, mut each: impl FnMut(Row<'a>)) {
        for (at, &row) in drawn.rows.iter().enumerate() {
            self.prefetch(&drawn, at);
            each(self.row(row));
        }
    }
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (usize, f32)> + Clone + 'a {
        self.columns.iter().zip(self.values).map(|(column, value)| (*column as usize, *value))
    }

    /// The dot product with the weights that `weight` finds by column.
    #[inline(always)]
    pub fn dot(self, weight: impl Fn(usize) -> f32) -> f32 {
        // Four sums, so that the additions do not wait for each other.
        let mut sums = [0.0; 4];
        let (columns, values) = (self.columns.as_chunks::<4>(), self.values.as_chunks::<4>());
        for (columns, values) in columns.0.iter().zip(values.0) {
            for k in 0..4 {
                sums[k] += values[k] * weight(columns[k] as usize);
            }
        }
        for (column, value) in columns.1.iter().zip(values.1) {
            sums[0] += value * weight(*column as usize);
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}
