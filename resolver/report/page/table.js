// A table that sorts by any column, filters, shows its first rows, and may open a row. The address holds all
// that under the table's `id`.

/// The column that says what a row is about comes first, so that a narrow screen shows it.
function shownPlaces(table, rows) {
    const places =
        upTo(table.columns.length).filter((at) => rows.some((row) => textAt(table, row, at) !== ''));
    const isName = (at) => !isNumeric(table.columns[at]) && table.columns[at].dispensable === 0;
    const name = table.columns[places[0]]?.unit === 'rank' ? undefined : places.find(isName);
    return name === undefined ? places : [name, ...places.filter((at) => at !== name)];
}

function shareCell(text, part, whole, colour = null) {
    const width = formatShare(clamp(part ?? 0, 0, whole), whole);
    const style = `--share:${width}${colour ? `;--bar:${colour}` : ''}`;
    return element('td', {class: 'number share', style}, text);
}

/// A row that opens has no links in it.
function tableCell(table, row, at, hasLinks) {
    const column = table.columns[at];
    const text = textAt(table, row, at);
    if (column.label === 'mark') return element('td', {}, markOf(text));
    if (column.unit === 'share') return shareCell(text, valueAt(table, row, at), column.whole, column.colour);
    if (column.unit === 'function') {
        const name = hasLinks ? functionLink(text, column.ids?.[row]) : text;
        return element('td', {class: classes('code', column.faint && 'faint'), title: text},
                       div('name', name));
    }
    const isLong = column.unit === 'text' && text.length > 32;
    const style = classes(isNumeric(column) && 'number', column.faint && 'faint', isLong && 'prose');
    return element('td', {class: style}, hasLinks && !isNumeric(column) ? withLinks(text) : text);
}

/// The address has the label of a column, after a "-" for falling order.
function sortOrder(table, id) {
    const order = view(`sort.${id}`);
    return {at: placeOf(table, order.replace(/^-/, '')), isFalling: order.startsWith('-')};
}

function sortedRows(table, rows, {at, isFalling}) {
    if (at < 0) return rows;
    const numbers = (a, b) => (a ?? -Number.MAX_VALUE) - (b ?? -Number.MAX_VALUE);
    const compare = isNumeric(table.columns[at]) ? numbers : new Intl.Collator('en', {numeric: true}).compare;
    const sign = isFalling ? -1 : 1;
    return [...rows].sort((a, b) => sign * compare(valueAt(table, a, at), valueAt(table, b, at)));
}

function tableHead(table, at, id, order) {
    const column = table.columns[at];
    const falls = order.at === at ? !order.isFalling : isNumeric(column);
    const onclick = () => go({[`sort.${id}`]: (falls ? '-' : '') + column.label});
    const direction = order.isFalling ? 'descending' : 'ascending';
    const attributes = {
        class: classes(isNumeric(column) && 'number'),
        title: column.meaning || null,
        'aria-sort': order.at === at ? direction : null
    };
    return element('th', attributes, button({id: `sort-${id}-${at}`, class: 'plain', onclick}, column.label));
}

function matchingRows(table, rows, query) {
    if (query === '') return rows;
    const words = query.split(/\s+/);
    return rows.filter((row) => {
        const text = table.columns.map((_, at) => textAt(table, row, at)).join(' ');
        return words.every((word) => contains(text, word));
    });
}

function filterField(id) {
    return searchField(`filter.${id}`,
                       {id: `filter-${id}`, placeholder: 'Filter', 'aria-label': 'Filter the rows'});
}

function openableRow(cells, {id, key, details}) {
    const opened = viewList('open');
    const isOpen = opened.includes(key);
    const toggle = () => go({open: isOpen ? opened.filter((other) => other !== key) : [...opened, key]});
    const onkeydown = ({key: pressed}) => pressed === 'Enter' && toggle();
    const attributes = {id, class: 'opens', tabindex: 0, 'aria-expanded': isOpen, onclick: toggle, onkeydown};
    const below = () => element('td', {colspan: cells.length}, div('details', details()));
    return [element('tr', attributes, cells), isOpen && element('tr', {class: 'opened'}, below())];
}

function moreButton(id, count, showsAll) {
    const onclick = () => go({[`all.${id}`]: showsAll ? null : 'yes'});
    return button({id: `more-${id}`, class: 'more', onclick},
                  showsAll ? 'Show fewer' : `Show all ${formatCount(count)}`);
}

/// `opening` gives a row's {id, key, details}. `extra` is a further column, {label, cell}, which comes
/// second.
function tableView(table, {id, rows = rowNumbers(table), opening = null, extra = null}) {
    const query = view(`filter.${id}`).trim();
    const order = sortOrder(table, id);
    const found = sortedRows(table, matchingRows(table, rows, query), order);
    if (found.length === 0) {
        const clear = link({[`filter.${id}`]: null}, {}, 'Clear the filter');
        return query ? detail(`No row matches “${query}”. `, clear) :
                       detail('There are no rows for this choice.');
    }
    const usual = table.usualRows || 20;
    const showsAll = view(`all.${id}`) !== '';
    const opened = opening ? viewList('open') : [];
    const shown =
        found.filter((row, i) => showsAll || i < usual || (opening && opened.includes(opening(row).key)));
    const places = shownPlaces(table, rows);
    const heads = places.map((at) => tableHead(table, at, id, order));
    if (extra) heads.splice(1, 0, element('th', {class: 'extra'}, extra.label));
    const line = (row) => {
        const cells = places.map((at) => tableCell(table, row, at, !opening));
        if (extra) cells.splice(1, 0, element('td', {class: 'extra'}, extra.cell(row)));
        return opening ? openableRow(cells, opening(row)) : element('tr', {}, cells);
    };
    const parts = [element('thead', {}, element('tr', {}, heads)), element('tbody', {}, shown.map(line))];
    return [
        div('table', element('table', {}, parts)),
        found.length > usual && moreButton(id, found.length, showsAll)
    ];
}

const rankColumn = (table) => table.columns?.findIndex(({unit}) => unit === 'rank' || unit === 'ranks') ?? -1;

function tableWidget(table, id, extra = null) {
    const [at, rank] = [rankColumn(table), chosenRank()];
    const isOfRank = (row) => at < 0 || !rank || listHolds(String(valueAt(table, row, at)), rank.number);
    const rows = rowNumbers(table).filter(isOfRank);
    const filters = rows.length > (table.usualRows || 20) || address.has(`filter.${id}`);
    return [
        filters && div('tools', filterField(id)), live(div(null), () => tableView(table, {id, rows, extra}))
    ];
}

/// The table's shares become the parts of one bar in each row.
function barsWidget(table, id) {
    const colours = ['var(--mpi)', 'var(--transfer)'];
    const shares = upTo(table.columns.length).filter((at) => table.columns[at].unit === 'share');
    const longest =
        highestOf(rowNumbers(table).map((row) => sumOf(shares.map((at) => valueAt(table, row, at)))));
    const part = (row, at, i) => element(
        'i', {style: `background:${colours[i]};width:${formatShare(valueAt(table, row, at), longest)}`});
    const extra = {
        label: legend(shares.map((at, i) => [table.columns[at].label, colours[i]])),
        cell: (row) => div('bars', shares.map((at, i) => part(row, at, i)))
    };
    const columns = table.columns.map((column) => ({...column, colour: 'transparent'}));
    return tableWidget({...table, columns}, id, extra);
}
