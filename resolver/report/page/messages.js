// The matrix of who sends to whom. The table has a row for each cell that is not empty.

function matrixWidget(table) {
    const ends = rowNumbers(table).map((row) => [textAt(table, row, 0), textAt(table, row, 1)]);
    const groups = [...new Set(ends.flat())].sort((a, b) => parseInt(a) - parseInt(b));
    const rowAt = new Map(ends.map((pair, row) => [String(pair), row]));
    const rowOf = (from, to) => rowAt.get(String([groups[from], groups[to]]));
    const amounts = upTo(table.columns.length).slice(2);
    const choices =
        amounts.map((at, i) => [i > 0 ? table.columns[at].label : '', asSentence(table.columns[at].label)]);
    const describe = (from, to) => {
        const row = rowOf(from, to);
        const sent = row === undefined ?
            'nothing' :
            `${textIn(table, row, 'bytes')} in ${countOf(valueIn(table, row, 'messages'), 'message')}`;
        return `${nameRanks(groups[from])} to ${nameRanks(groups[to])}: ${sent}`;
    };
    const draw = () => {
        const at = amounts.find((one) => table.columns[one].label === view('matrix')) ?? amounts[0];
        const most = highestOf(rowNumbers(table).map((row) => valueAt(table, row, at)));
        const chosen = groups.findIndex((group) => listHolds(group, chosenRank()?.number));
        const cells = cellMap({
            id: 'matrix',
            label: 'Messages from rank to rank',
            rows: groups.length,
            columns: groups.length,
            level: (from, to) =>
                (rowOf(from, to) === undefined ? 0 : (valueAt(table, rowOf(from, to), at) + 1) / (most + 1)),
            describe,
            choose: (from) => toggleRank(parseInt(groups[from])),
            outline: chosen >= 0 && { y: chosen, width: groups.length, height: 1 }
        });
        return [
            div('faint number', 'from'), cellScale('0', numberFormats[table.columns[at].unit](most)),
            cellAxis('down', groups, 16), cells, div('faint number', 'to'), cellAxis('across', groups, 16)
        ];
    };
    return [
        div('tools', switchOf('matrix', choices)), live(element('div', {id: 'matrix'}), draw),
        cellDetail('matrix',
                   `${
                       chosenRank() ? 'The matrix is of all ranks. ' :
                                      ''}A row is a sender; click it to choose that rank.`)
    ];
}
