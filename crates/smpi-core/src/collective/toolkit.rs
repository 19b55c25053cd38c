//! What an algorithm works with: its call and arguments, blocks, temporaries, views and hosts.

pub(super) mod arguments;
pub(super) mod blocks;
pub(super) mod call;
pub(super) mod hosts;
pub(super) mod memos;
pub(super) mod packing;
pub(super) mod views;
