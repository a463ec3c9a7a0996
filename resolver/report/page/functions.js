// The tables of functions and of lines, and what a function's row opens to: its source, callers and callees.

/// The lines with cost, each with the neighbours whose text the page holds. All bars have one scale.
function sourceTable(lines, file, rows) {
    const {remark, text} = data.sources[file];
    const rowAt = new Map(rows.map((row) => [lines.links[row][2], row]));
    const around = [...rowAt.keys()].flatMap((line) => [-2, -1, 0, 1, 2].map((step) => line + step));
    const numbers =
        [...new Set(around)].filter((line) => rowAt.has(line) || line in text).sort((a, b) => a - b);
    const isShown = (at) =>
        lines.columns[at].unit === 'share' && rows.some((row) => valueAt(lines, row, at) > 0);
    const shares = upTo(lines.columns.length).filter(isShown);
    const share = (row, at) => {
        const cost = row === undefined ? 0 : valueAt(lines, row, at);
        return shareCell(cost ? textAt(lines, row, at) : '', cost, lines.columns[at].whole);
    };
    const sourceLine = (line, i) => {
        const row = rowAt.get(line);
        const isMarked = row !== undefined && textIn(lines, row, 'source') === view('line');
        const style = classes(i > 0 && numbers[i - 1] !== line - 1 && 'after-gap', isMarked && 'marked');
        const code = [element('td', {class: 'number faint'}, String(line)), element('td', {}, text[line])];
        return element('tr', {class: style}, shares.map((at) => share(row, at)), code);
    };
    const head = (at) =>
        element('th', {class: 'number', title: lines.columns[at].meaning}, lines.columns[at].label);
    const path = element('th', {colspan: 2}, data.texts[file], remark && ` (${remark})`);
    const parts = [
        element('thead', {}, element('tr', {}, shares.map(head), path)),
        element('tbody', {}, numbers.map(sourceLine))
    ];
    return div('source', element('table', {}, parts));
}

function sourceOf({id, source, module}, lines) {
    const own = lines ?
        rowNumbers(lines).filter((row) => lines.links[row][0] === id && lines.links[row].length > 1) :
        [];
    const fileOf = (row) => lines.links[row][1];
    const files = [...new Set(own.map(fileOf))];
    if (files.length > 0)
        return files.map((file) => sourceTable(lines, file, own.filter((row) => fileOf(row) === file)));
    if (source) return detail('None of its lines has enough cost to be kept here.');
    return detail(`${module} has no line information for it. mpiprof annotate --asm shows its instructions.`);
}

function callList(title, calls, whole) {
    const mostShown = 12;
    const sorted = [...calls].sort((a, b) => b[1] - a[1]);
    const line = ([id, cost]) => {
        const {name, mark} = functions.get(id);
        const named =
            element('td', {class: 'code', title: name}, div('name', functionLink(name, id), markOf(mark)));
        return element('tr', {}, shareCell(formatShare(cost, whole), cost, whole), named);
    };
    const rest = sorted.slice(mostShown);
    const restShare = formatShare(sumOf(rest.map(([, cost]) => cost)), whole);
    return div(`calls ${title.toLowerCase()}`, element('h3', {}, title),
               sorted.length > 0 ? element('table', {}, sorted.slice(0, mostShown).map(line)) :
                                   detail('None with a cost.'),
               rest.length > 0 && detail(`${restShare} in ${rest.length} more`));
}

function functionDetails(facts, {tree, lines}) {
    const isMpiCall = facts.name.startsWith('MPI_');
    const inFlame = {search: facts.name, hit: null, zoom: null, at: 'stacks'};
    const ways = [
        tree?.widget === 'flame' && link(inFlame, {class: 'chip'}, 'Find in the flame graph'),
        isMpiCall && link({at: 'mpi-calls'}, {class: 'chip'}, 'Times and bytes of the MPI calls')
    ];
    const calls = tree && callsOf(tree, facts.id);
    const list = (title, costs) => callList(title, costs, columnOf(tree, 'total').whole);
    return [
        facts.name.length > 40 && element('p', {class: 'code whole-name'}, facts.name),
        !isMpiCall && sourceOf(facts, lines),
        calls && div('columns', list('Callers', calls.callers), list('Callees', calls.callees)),
        div('chips', ways)
    ];
}

/// The table leaves out MPI's functions and the smallest. One that a link has opened gets a row from the
/// tree.
function withOpenedFunctions(table, tree) {
    const made = {...table, rows: [...table.rows], links: [...table.links]};
    for (const {id} of viewList('open').map((key) => functionsByKey.get(key) ?? {})) {
        const row = tree?.links.findIndex(([own]) => own === id) ?? -1;
        if (row < 0 || made.links.some(([own]) => own === id)) continue;
        const cell = (column) => (isNumeric(column) ? null : tree.rows[row][placeOf(tree, column.label)]);
        made.rows.push(table.columns.map(
            (column) => (column.label === 'total' ? callsOf(tree, id).total : cell(column))));
        made.links.push([id]);
    }
    return made;
}

/// A small drawing of each function's cost over the run. Slices are joined, since each has few samples.
function courseColumn(costs) {
    const table = pickCodeTables(costs.sliced).functions;
    if (!table || sliceCount < 2) return null;
    const joined = Math.ceil(sliceCount / 32);
    const bounds = [...upTo(Math.ceil(sliceCount / joined)).map((bin) => edges[bin * joined]), edges.at(-1)];
    const rates = (visitAll) => {
        const bins = bounds.slice(1).fill(0);
        visitAll((slice, cost) => bins[Math.floor(slice / joined)] += cost);
        return bins.map((cost, bin) => cost / (bounds[bin + 1] - bounds[bin]));
    };
    const least = sumOf(costs.wholeBySlice) / (edges.at(-1) - edges[0]) / 10;
    const range = chosenWindow();
    const cell = (id) => {
        const row = table.links.findIndex(([own]) => own === id);
        if (row < 0) return null;
        const labels = ['total', 'self'].filter((label) => columnOf(table, label)?.slices);
        const curves =
            labels.map((label) => rates((visit) => forEachSlice(columnOf(table, label).slices, row, visit)));
        const top = Math.max(least, highestOf(curves.flat()));
        const area = (curve, i) =>
            shape('path', {class: labels[i], d: stepArea(curve.map((rate) => rate / top), bounds)});
        return timeDrawing({class: 'course'}, range && windowShape(range), curves.map(area));
    };
    return {label: 'over the run', cell};
}

function drawFunctions() {
    const code = chosenCode();
    if (!code.functions) return absenceNote();
    if (view('list') === 'lines' && code.lines) return drawLines(code.lines);
    const table = withOpenedFunctions(code.functions, code.tree);
    const opening = (row) => {
        const facts = functions.get(table.links[row][0]);
        return {id: rowIdOf(facts.id), key: facts.key, details: () => functionDetails(facts, code)};
    };
    const course = courseColumn(chosenCosts());
    const extra = course && {label: course.label, cell: (row) => course.cell(table.links[row][0])};
    return [tableView(table, {id: 'functions', opening, extra}), detail(captionOf(table))];
}

/// A window has no spread over the ranks.
const captionOf = (table) => (placeOf(table, 'min') < 0 ? table.caption.split(';')[0] : table.caption);

function drawLines(lines) {
    const ids = lines.links.map(([id]) => id);
    const cell = (row) => {
        const [id, file, line] = lines.links[row];
        const text = data.sources[file]?.text[line]?.trim();
        const opening = functions.has(id) && openingOf(id, textIn(lines, row, 'source'));
        return text && div('name code', opening ? link(opening, {title: text}, text) : text);
    };
    const table = {...lines, columns: lines.columns.map((column) => ({...column, ids}))};
    return [tableView(table, {id: 'functions', extra: {label: 'code', cell}}), detail(captionOf(lines))];
}

function functionTools() {
    return [
        filterField('functions'), switchOf('list', [['', 'Functions'], ['lines', 'Lines']]), metricSwitch()
    ];
}
