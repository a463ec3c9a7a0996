// Curves over time. The table's first column is the time, and each further one is a curve.

const curveColours = ['var(--compute)', 'var(--mpi)', 'var(--openmp_wait)', 'var(--startup)'];

function seriesWidget(table) {
    const [rows, places] = [rowNumbers(table), upTo(table.columns.length).slice(1)];
    const end = valueAt(table, rows.at(-1), 0);
    const top = highestOf(places.flatMap((at) => rows.map((row) => valueAt(table, row, at))));
    const point = (row, at) =>
        `${valueAt(table, row, 0) / (end || 1)},${1 - valueAt(table, row, at) / (top || 1)}`;
    const colourOf = (at) => curveColours[(at - 1) % curveColours.length];
    const curve = (at) => {
        const points = rows.filter((row) => valueAt(table, row, at) !== null).map((row) => point(row, at));
        return shape('polyline', {points: points.join(' '), style: `stroke:${colourOf(at)}`});
    };
    return [
        div('faint', numberFormats[table.columns[1].unit](top)),
        drawing(1, 1, {class: 'series'}, places.map(curve)),
        div('faint number', `${table.columns[0].label}: ${textAt(table, rows.at(-1), 0)}`),
        legend(places.map((at) => [table.columns[at].label, colourOf(at)]))
    ];
}
