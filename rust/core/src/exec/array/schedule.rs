//! Orders the tasks, and gathers those over the same rows into as few loops as their dependencies allow.
//!
//! Short work goes first, since it may free more tasks for a long loop. The derivatives of a sum do not depend on
//! its value, so a likelihood and its gradient usually share one loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::lower::{Buffer, Plan, Task, View};

/// Arrays up to this long need no loop, and keep their own memory.
const SHORT: usize = 32;

/// Tasks in order. They share a loop over `rows`, unless that is 0.
pub struct Group {
    pub rows: usize,
    pub tasks: Vec<usize>,
}

fn loop_rows(task: &Task) -> usize {
    if task.rows > SHORT { task.rows } else { 0 }
}

/// Whether `user` can work on each block of `operand` as soon as `maker` has.
pub fn is_piped(maker: &Task, user: &Task, operand: &View) -> bool {
    maker.streams_result() && user.streams(operand) && maker.rows == user.rows
}

pub fn schedule(plan: &Plan) -> Vec<Group> {
    let tasks = &plan.tasks;
    let (mut users, mut waits, mut depths) = (vec![vec![]; tasks.len()], vec![0; tasks.len()], vec![0; tasks.len()]);
    for (index, task) in tasks.iter().enumerate() {
        for operand in &task.operands {
            if let Buffer::Result { task: maker } = plan.buffers[operand.buffer] {
                users[maker].push((index, is_piped(&tasks[maker], task, operand)));
                waits[index] += 1;
                depths[index] = depths[index].max(depths[maker] + 1);
            }
        }
    }
    // Short tasks go by depth, so that the CPU overlaps neighbours. In a loop, the graph's order needs fewer blocks.
    let mut ready = BTreeMap::<usize, BinaryHeap<Reverse<(usize, usize)>>>::new();
    let mut release = |ready: &mut BTreeMap<_, BinaryHeap<_>>, index: usize, waited: usize| {
        waits[index] -= waited;
        if waits[index] == 0 {
            let rows = loop_rows(&tasks[index]);
            ready.entry(rows).or_default().push(Reverse((if rows == 0 { depths[index] } else { 0 }, index)));
        }
    };
    (0..tasks.len()).for_each(|index| release(&mut ready, index, 0));

    let mut groups = vec![];
    while let Some(&rows) = ready.keys().next() {
        let (mut group, mut after_loop) = (Group { rows, tasks: vec![] }, vec![]);
        while let Some(Reverse((_, index))) = ready.get_mut(&rows).and_then(BinaryHeap::pop) {
            group.tasks.push(index);
            for &(user, piped) in &users[index] {
                if piped || rows == 0 { release(&mut ready, user, 1) } else { after_loop.push(user) }
            }
        }
        ready.remove(&rows);
        after_loop.into_iter().for_each(|user| release(&mut ready, user, 1));
        groups.push(group);
    }
    groups
}
