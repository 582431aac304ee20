//! The library through its public API, against a brute-force model. One binary, as linking is slow.

mod aged;
mod case;
mod catalogue;
mod child;
mod column_layout;
mod data;
mod expression;
mod hits;
mod layout;
mod ledger;
mod model;
mod naming;
<<<<<<< HEAD
mod recipes;
=======
mod novelty_model;
>>>>>>> 71bff12 (wip)
mod records;
mod specimen;
mod spelling;
mod strategies;

mod bad_input;
mod churn;
mod classic;
mod code_scores;
mod damage;
mod damage_fields;
mod damage_methods;
mod determinism;
mod field_types;
mod fields;
mod filter_text;
mod filtered_recall;
mod filters;
mod fsck;
mod fsck_fields;
mod fsck_methods;
mod hard_data;
mod ids;
mod kernel_levels;
mod large_files;
mod novelty;
mod novelty_state;
#[cfg(target_os = "linux")]
mod paging;
mod publishing;
mod python_reader;
mod recall;
mod salvage;
mod salvage_fields;
mod salvage_methods;
mod searching;
mod shapes;
mod snapshots;
mod specification;
mod specification_methods;
mod stored_vectors;
mod transactions;
mod tuning;
mod upkeep;
