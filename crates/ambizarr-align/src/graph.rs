//! Least squares over a graph: a value for each node, from differences along its edges.

/// Says that the value at `b` less that at `a` is `difference`.
pub(crate) struct Edge {
    pub a: usize,
    pub b: usize,
    pub difference: f64,
    pub weight: f64,
}

/// The nodes that edges join, directly or not. A node without edges is a group by itself.
pub(crate) fn groups(nodes: usize, edges: &[Edge]) -> Vec<Vec<usize>> {
    let mut neighbours = vec![Vec::new(); nodes];
    for edge in edges {
        neighbours[edge.a].push(edge.b);
        neighbours[edge.b].push(edge.a);
    }
    let (mut seen, mut groups) = (vec![false; nodes], Vec::new());
    for first in 0..nodes {
        let (mut group, mut waiting) = (Vec::new(), vec![first]);
        while let Some(node) = waiting.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                group.push(node);
                waiting.extend(&neighbours[node]);
            }
        }
        group.sort_unstable();
        groups.extend((!group.is_empty()).then_some(group));
    }
    groups
}

/// The values that fit the edges best, by conjugate gradients. Each group's mean is 0.
pub(crate) fn solve(nodes: usize, edges: &[Edge]) -> Vec<f64> {
    let gather = |along: &dyn Fn(&Edge) -> f64| {
        let mut sums = vec![0.0; nodes];
        for edge in edges {
            let flow = edge.weight * along(edge);
            sums[edge.b] += flow;
            sums[edge.a] -= flow;
        }
        sums
    };
    let dot = |p: &[f64], q: &[f64]| p.iter().zip(q).map(|(p, q)| p * q).sum::<f64>();
    // Every direction sums to 0 over each group, so the values do too.
    let (mut values, mut residual) = (vec![0.0; nodes], gather(&|edge| edge.difference));
    let (mut direction, mut size) = (residual.clone(), dot(&residual, &residual));
    let enough =
        1e-22 * edges.iter().map(|edge| (edge.weight * edge.difference).powi(2)).sum::<f64>();
    for _ in 0..20 * nodes {
        if size <= enough {
            break;
        }
        let response = gather(&|edge| direction[edge.b] - direction[edge.a]);
        let step = size / dot(&direction, &response);
        values.iter_mut().zip(&direction).for_each(|(v, d)| *v += step * d);
        residual.iter_mut().zip(&response).for_each(|(r, d)| *r -= step * d);
        let before = std::mem::replace(&mut size, dot(&residual, &residual));
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + *d * size / before);
    }
    values
}
