// The function table. A row opens to its source lines, and under callgrind to its callers and callees.

/// The lines with cost, each with the neighbours whose text the page holds.
function sourceTable(view, fileIndex, lines) {
    const file = data.files[fileIndex];
    const costs = new Map(lines.map((row) => [row.line, row.self]));
    const around = lines.flatMap(({line}) => [-2, -1, 0, 1, 2].map((step) => line + step));
    const numbers =
        [...new Set(around)].filter((line) => costs.has(line) || line in file.text).sort((a, b) => a - b);
    const most = Math.max(...costs.values());
    const rows = numbers.map(
        (line, i) => element(
            'tr', {style: i > 0 && numbers[i - 1] !== line - 1 ? 'border-top:1px dashed var(--faint)' : null},
            element('td', {
                class: 'number share',
                style: `--share:${(100 * (costs.get(line) ?? 0)) / most}%;min-width:70px`
            },
                    costs.has(line) ? formatShare(costs.get(line), view.cost.total) : ''),
            element('td', {class: 'number faint'}, String(line)), element('td', {}, file.text[line] ?? '')));
    return [
        element('h3', {}, file.path, element('span', {class: 'faint'}, file.remark && ` (${file.remark})`)),
        element('table', {class: 'source code'}, rows)
    ];
}

function neighbourTable(view, title, calls, side) {
    const code = (call) => data.functions[call[side]];
    const columns = [
        {
            title: 'cost',
            value: (call) => call.cost,
            share: (call) => call.cost / view.cost.total,
            text: (call) => formatShare(call.cost, view.cost.total)
        },
        {
            title,
            class: 'code wide',
            value: (call) => code(call).name,
            text: (call) => [code(call).name, markOf(code(call))]
        },
    ];
    return calls.length > 0 ? sortableTable(columns, calls, {firstRows: 8}) :
                              element('p', {class: 'faint'}, `no ${title} of any weight`);
}

function functionDetails(view, index) {
    const lines = view.lines.filter((row) => row.function === index);
    const parts = [...new Set(lines.map((row) => row.file))].flatMap(
        (file) => sourceTable(view, file, lines.filter((row) => row.file === file)));
    const code = data.functions[index];
    if (parts.length === 0) {
        const reason = code.file ? 'None of its lines has cost enough to be kept here.' :
                                   `${baseName(code.module)} has no line information for it.`;
        parts.push(element('p', {class: 'faint'},
                           view.notKept ?? `${reason} mpiprof annotate --asm shows its instructions.`));
    }
    if (data.shape !== 'arcs' || view.notKept) return parts;
    return [
        ...parts,
        element('div', {class: 'columns'},
                neighbourTable(view, 'callers', view.calls.filter((call) => call.callee === index), 'caller'),
                neighbourTable(view, 'callees', view.calls.filter((call) => call.caller === index), 'callee'))
    ];
}

function showFunctions(view) {
    const code = (row) => data.functions[row.function];
    const shareColumn = (title) => ({
        title,
        value: (row) => row[title],
        share: (row) => row[title] / view.cost.total,
        text: (row) => (row[title] === null ? '' : formatShare(row[title], view.cost.total)),
    });
    const costColumn = (title, field) =>
        ({title, class: 'number', value: (row) => row[field], text: (row) => formatCost(row[field])});
    const spread = view.functions.some((row) => 'slowest' in row) ?
        [
            costColumn('min', 'min'), costColumn('mean', 'mean'), costColumn('max', 'max'),
            {title: 'slowest', class: 'number', value: (row) => row.slowest}
        ] :
        [costColumn('cost', 'self')];
    const columns = [
        shareColumn('self'),
        ...(data.shape === 'flat' ? [] : [shareColumn('total')]),
        ...spread,
        {
            title: 'function',
            class: 'code wide',
            value: (row) => code(row).name,
            text: (row) => [code(row).name, markOf(code(row))]
        },
        {title: 'module', class: 'faint', value: (row) => baseName(code(row).module)},
        {title: 'source', value: (row) => sourceOf(code(row).file, code(row).line)},
    ];
    const query = byId('function-search').value;
    const rows = view.functions.filter((row) => contains(`${code(row).name} ${code(row).module}`, query));
    byId('functions').replaceChildren(sortableTable(columns, rows, {
        details: (row) => functionDetails(view, row.function)
    }));
}
