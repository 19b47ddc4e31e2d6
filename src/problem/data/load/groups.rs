//! `--shard column=NAME`: which training rows share a value of a column that is no feature.

use super::{Holdout, Loaded, Loading};
use crate::problem::data::schema::{Layout, Role};
use crate::problem::data::{Column, Missing, Storage};
use crate::support::error::{Error, Result};

impl Loading {
    /// Reads the file again with `column` as a label of classes, so that it gets the same rows in the same way.
    pub(super) fn groups(&self, column: &Column, loaded: &Loaded) -> Result<Vec<Vec<u32>>> {
        let Layout::Table { columns, .. } = &loaded.schema.layout else {
            unreachable!("only a table can drop a column")
        };
        let with_role = |is_wanted: &dyn Fn(&Role) -> bool| {
            let wanted = (1..).zip(columns).filter(|(_, field)| is_wanted(&field.role));
            Vec::from_iter(wanted.map(|(number, _)| Column::Number(number)))
        };
        let apart = |holdout: &Holdout| {
            if matches!(holdout, Holdout::File(_)) { Holdout::None } else { holdout.clone() }
        };
        let by_group = Self {
            label: column.clone(),
            drop: self.drop.iter().filter(|own| *own != column).cloned().collect(),
            one_hot: with_role(&|role| {
                matches!(role, Role::OneHot { .. }) || (*role == Role::Label && self.classes)
            }),
            storage: Storage::Auto,
            holdout: apart(&self.holdout),
            validation: apart(&self.validation),
            classes: true,
            ratings: false,
            weight: self.weight.clone().filter(|own| own != column),
            group: None,
            ..self.clone()
        };
        let Loaded { train, schema, .. } = by_group.load()?;
        if train.rows() != loaded.train.rows() {
            let also = if self.missing == Missing::Mean { ", and a label" } else { "" };
            return Err(Error::data(
                &self.source,
                format!("--shard column={column} needs every row to have a value there{also}"),
            ));
        }
        let mut groups = vec![Vec::new(); schema.classes().len()];
        (0..train.rows()).for_each(|row| groups[train.label(row) as usize].push(row as u32));
        groups.retain(|rows| !rows.is_empty());
        Ok(groups)
    }
}
