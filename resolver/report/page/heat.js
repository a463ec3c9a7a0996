// The heat map of ranks and functions. Where ranks share a column it shows their highest, so none hides.

const mostHeatColumns = 128;

/// The table's first column is the rank, and each further one becomes a row of the map.
const heatRows = remembered((table) => {
    const columns = Math.min(data.ranks.length, mostHeatColumns);
    const starts = upTo(columns + 1).map((column) => Math.ceil((column * data.ranks.length) / columns));
    const rowOf = (at) => {
        const values = rowNumbers(table).map((rank) => valueAt(table, rank, at));
        const complete =
            values.filter((value, rank) => value !== null && data.ranks[rank].data === 'complete');
        const mean = sumOf(complete) / complete.length;
        const higher = (best, rank) => ((values[rank] ?? -1) > (values[best] ?? -1) ? rank : best);
        const ranksIn = (column) => upTo(starts[column + 1] - starts[column]).map((i) => starts[column] + i);
        return {
            at,
            values,
            name: table.columns[at].label,
            most: highestOf(values),
            shown: upTo(columns).map((column) => ranksIn(column).reduce(higher)),
            ratio: mean > 0 ? fixed(highestOf(complete) / mean, 2) : ''
        };
    };
    return {starts, rows: upTo(table.columns.length).slice(1).map(rowOf).filter(({most}) => most > 0)};
});

function heatWidget(table) {
    const {starts, rows} = heatRows(table);
    if (rows.length === 0) return absenceNote();
    const chosen = data.ranks.indexOf(chosenRank());
    const describe = (row, column) => {
        const {name, at, shown} = rows[row];
        const {number, host, data: state} = data.ranks[shown[column]];
        const amount = textAt(table, shown[column], at) || 'not measured';
        return `rank ${number}${host && ` on ${host}`}, ${name}: ${amount}${
            state === 'complete' ? '' : ` (${state})`}`;
    };
    const level = (row, column) => {
        const {values, shown, most} = rows[row];
        return values[shown[column]] === null ? null : values[shown[column]] / most;
    };
    const cells = cellMap({
        id: 'heat',
        label: 'Heat map',
        rows: rows.length,
        columns: starts.length - 1,
        level,
        describe,
        choose: (row, column) => toggleRank(data.ranks[rows[row].shown[column]].number),
        outline: chosen >= 0 &&
            { x: starts.findLastIndex((start) => start <= chosen), width: 1, height: rows.length }
    });
    const names = rows.map(({name}) => element('div', {class: 'code', title: name}, functionLink(name)));
    const ratios = rows.map(({ratio}) => div('number', ratio));
    return [
        div('tools', cellScale('none', 'the most in its row')),
        element('div', {id: 'heat'}, element('div', {id: 'heat-names'}, names), cells,
                element('div', {id: 'heat-ratios'}, ratios), div('faint number', 'rank'),
                cellAxis('across', data.ranks.map(({number}) => String(number)), 16),
                div('faint number', 'max/mean')),
        cellDetail('heat', 'Click a column to see that rank alone.')
    ];
}
