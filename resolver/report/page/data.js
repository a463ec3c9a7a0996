// The page's data, as formats/html.cpp writes it.
//
// A scope is the job or one rank. It has a `timeline`, and `costs` and `wall` for the two metrics. Each of
// these has `sections`, and `sliced` sections whose columns can be added up over a window.
//
// A cell is a number; or, in a column of texts, the number of its text; or a value and the number of its
// text. A table of code has `links`, one for each row: [function], for lines [function, file, line], and for
// a tree [function, depth, caller, whether it is in MPI].

const data = JSON.parse(byId('data').textContent);

const isNumeric = (column) => column.unit in numberFormats;
const placeOf = (table, label) => table.columns.findIndex((column) => column.label === label);
const columnOf = (table, label) => table.columns[placeOf(table, label)];
const rowNumbers = (table) => upTo(table.rows.length);
const blocksOf = (sections) => sections.flatMap(({blocks}) => blocks);

function valueAt(table, row, at) {
    const cell = table.rows[row][at] ?? null;
    if (Array.isArray(cell)) return cell[0];
    return cell === null || isNumeric(table.columns[at]) ? cell : data.texts[cell];
}

function textAt(table, row, at) {
    const cell = table.rows[row][at] ?? null;
    if (cell === null) return '';
    if (Array.isArray(cell)) return data.texts[cell[1]];
    const column = table.columns[at];
    return isNumeric(column) ? numberFormats[column.unit](cell, column.whole) : data.texts[cell];
}

// These give null or nothing where the table has no column with that label.
const valueIn = (table, row, label) => valueAt(table, row, placeOf(table, label));
const textIn = (table, row, label) => textAt(table, row, placeOf(table, label));

/// Calls `visit` with each slice in which the row has a cost, and that cost.
function forEachSlice({step, rows}, row, visit) {
    let slice = 0;
    for (const entry of rows[row]) {
        if (entry < 0) {
            slice -= entry;
        } else {
            visit(slice++, entry * step);
        }
    }
}

/// Gives what `make` returned before, as long as the arguments are the same.
function remembered(make) {
    let last = null;
    return (...given) => {
        if (!last?.given.every((value, i) => value === given[i])) last = {given, made: make(...given)};
        return last.made;
    };
}

const ranksByNumber = new Map(data.ranks.map((rank) => [String(rank.number), rank]));

const codeTables = [data.job, ...data.ranks.map(({own}) => own)]
                       .flatMap((scope) => [scope?.costs, scope?.wall])
                       .flatMap((costs) => (costs ? blocksOf([...costs.sections, ...costs.sliced]) : []))
                       .filter(({links}) => links);

/// By id. A function's `key` stands for it in the address: its name, with the id where another has that name
/// too.
const functions = new Map();
const functionsByKey = new Map();

/// By texts such as "solver.c:54": the id of the line's function, or null where it could be one of several.
const functionsByLine = new Map();

function learnFunction(table, row, id) {
    const [name, module, source, mark] =
        ['function', 'module', 'source', 'mark'].map((label) => textIn(table, row, label));
    const key = functionsByKey.has(name) ? `${name} #${id}` : name;
    const facts = {id, key, name, module, source, mark};
    functionsByKey.get(name)?.namesakes.push(facts);
    functions.set(id, facts);
    if (source) learnLine(table, row, id);
    functionsByKey.set(key, Object.assign(facts, {namesakes: []}));
}

function learnLine(table, row, id) {
    const place = textIn(table, row, 'source');
    functionsByLine.set(place, functionsByLine.has(place) && functionsByLine.get(place) !== id ? null : id);
}

for (const table of codeTables) {
    table.links.forEach(([id], row) => {
        if (table.widget === 'lines') {
            learnLine(table, row, id);
        } else if (!functions.has(id)) {
            learnFunction(table, row, id);
        }
    });
}
