// What a function's row opens to: its source lines, and under callgrind its callers and callees.
//
// A table of code has `links`, one for each row: [function], for lines [function, file, line], and for a
// tree [function, depth, caller, whether it is in MPI].

/// The lines with cost, each with the neighbours whose text the page holds.
function sourceTable(lines, file, rows) {
    const {remark, text} = data.sources[file];
    const costs = new Map(rows.map((row) => [lines.links[row][2], lines.rows[row][placeOf(lines, 'self')]]));
    const around = [...costs.keys()].flatMap((line) => [-2, -1, 0, 1, 2].map((step) => line + step));
    const numbers =
        [...new Set(around)].filter((line) => costs.has(line) || line in text).sort((a, b) => a - b);
    const most = Math.max(...[...costs.values()].map(valueOf));
    const share = (cost) => element(
        'td', {class: 'number share', style: `--share:${formatShare(cost ? valueOf(cost) : 0, most)}`},
        cost ? textOf(cost) : '');
    const shown = numbers.map(
        (line, i) => element('tr', {class: i > 0 && numbers[i - 1] !== line - 1 ? 'after-gap' : null},
                             share(costs.get(line)), element('td', {class: 'number faint'}, String(line)),
                             element('td', {}, text[line] ?? '')));
    return [
        element('h3', {}, textOf(file), element('span', {class: 'faint'}, remark && ` (${remark})`)),
        element('table', {class: 'source code'}, shown)
    ];
}

/// `calls` are pairs of the row that has the cost and the row that has the name.
function neighbourTable(graph, title, calls) {
    if (calls.length === 0) return element('p', {class: 'faint'}, `No ${title} with a notable cost.`);
    const [cost, name, mark] = ['total', 'function', 'mark'].map((label) => placeOf(graph, label));
    const columns = [
        {...graph.columns[cost], label: 'cost'}, {...graph.columns[name], label: title}, graph.columns[mark]
    ];
    const rows = calls.map(
        ([call, named]) => [graph.rows[call][cost], graph.rows[named][name], graph.rows[named][mark]]);
    return sortableTable({columns, rows, usualRows: 8}, [...rows.keys()]);
}

function neighbours(graph, id) {
    const rowOf = (other) => graph.links.findIndex(([own]) => own === other);
    const rows = rowNumbers(graph);
    const callers =
        rows.filter((row) => graph.links[row][0] === id).map((row) => [row, rowOf(graph.links[row][2])]);
    const callees = rows.filter((row) => graph.links[row][2] === id).map((row) => [row, row]);
    return element('div', {class: 'columns'},
                   neighbourTable(graph, 'callers', callers.filter(([, named]) => named >= 0)),
                   neighbourTable(graph, 'callees', callees));
}

function functionDetails(table, row) {
    const [id] = table.links[row];
    const [lines, graph] =
        ['lines', 'calls'].map((widget) => chosenBlocks().find((block) => block.widget === widget));
    const own = lines ?
        rowNumbers(lines).filter((line) => lines.links[line][0] === id && lines.links[line].length > 1) :
        [];
    const fileOf = (line) => lines.links[line][1];
    const sources = [...new Set(own.map(fileOf))].map(
        (file) => sourceTable(lines, file, own.filter((line) => fileOf(line) === file)));
    const reason = textIn(table, row, 'source') ?
        'None of its lines has enough cost to be kept here.' :
        `${textIn(table, row, 'module')} has no line information for it.`;
    return [
        sources.length > 0 ?
            sources :
            element('p', {class: 'faint'}, `${reason} mpiprof annotate --asm shows its instructions.`),
        graph ? neighbours(graph, id) : null
    ];
}
