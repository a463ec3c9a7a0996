// Curves over time. The table's first column is the time, and each further one is a curve.

const curveColours = ['var(--compute)', 'var(--mpi)', 'var(--openmp_wait)', 'var(--startup)'];

function shape(tag, attributes, ...children) {
    const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
}

function seriesWidget({columns, rows}) {
    const largest = (cells) => cells.reduce((most, cell) => (valueOf(cell) > valueOf(most) ? cell : most));
    const end = rows.at(-1)[0];
    const top = largest(rows.flatMap((row) => row.slice(1)));
    const point = (row, at) =>
        `${valueOf(row[0]) / (valueOf(end) || 1)},${1 - valueOf(row[at]) / (valueOf(top) || 1)}`;
    const curves = columns.slice(1).map(
        ({label}, i) => ({
            label,
            colour: curveColours[i % curveColours.length],
            points:
                rows.filter((row) => valueOf(row[i + 1]) !== null).map((row) => point(row, i + 1)).join(' ')
        }));
    return [
        element('div', {class: 'faint'}, textOf(top)),
        shape('svg', {class: 'series', viewBox: '0 0 1 1', preserveAspectRatio: 'none'},
              ...curves.map(({points, colour}) => shape('polyline', {points, style: `stroke:${colour}`}))),
        element('div', {class: 'faint number'}, `${columns[0].label}: ${textOf(end)}`),
        legend(curves.map(({label, colour}) => [label, colour]))
    ];
}
