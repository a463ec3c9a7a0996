// A table that sorts by any column, shows its first rows, and may open a row.

function tableCell(column, cell) {
    const text = textOf(cell);
    if (column.label === 'mark') return element('td', {}, markOf(text));
    const classes = [
        column.isNumber && 'number', column.kind === 'share' && 'share', column.faint && 'faint',
        column.kind === 'function' && 'code', ['function', 'text'].includes(column.kind) && 'wide'
    ];
    const style = column.kind === 'share' ? `--share:${formatShare(valueOf(cell), column.whole)}` : null;
    return element('td', {class: classes.filter(Boolean).join(' '), style}, text);
}

function openableRow(cells, details) {
    let opened = null;
    const toggle = () => {
        if (opened) {
            opened.remove();
            opened = null;
        } else {
            opened = element('tr', {class: 'opened'}, element('td', {colspan: cells.length}, details()));
            line.after(opened);
        }
        line.setAttribute('aria-expanded', opened !== null);
    };
    const onkeydown = (event) => event.key === 'Enter' && event.target === line && toggle();
    const line = element(
        'tr', {class: 'opens', tabindex: 0, 'aria-expanded': false, onclick: toggle, onkeydown}, cells);
    return line;
}

/// `numbers` are the rows to show. `details` gives what a row opens to.
function sortableTable(table, numbers, details = null) {
    const places =
        [...table.columns.keys()].filter((at) => numbers.some((row) => textOf(table.rows[row][at]) !== ''));
    const body = element('tbody');
    const more = element('button', {class: 'more', type: 'button', onclick: () => fill(Infinity)});
    const search = element(
        'input',
        {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the rows', oninput: () => fill()});
    let shown = table.usualRows || 20;

    function fill(count = shown) {
        shown = count;
        const words = search.value.split(' ');
        const found = numbers.filter(
            (row) => words.every((word) => contains(table.rows[row].map(textOf).join(' '), word)));
        body.replaceChildren(...found.slice(0, count).map((row) => {
            const cells = places.map((at) => tableCell(table.columns[at], table.rows[row][at]));
            return details ? openableRow(cells, () => details(row)) : element('tr', {}, cells);
        }));
        Object.assign(more, {hidden: count >= found.length, textContent: `Show all ${found.length}`});
    }

    function sortBy(at, head) {
        const {isNumber} = table.columns[at];
        const before = head.getAttribute('aria-sort');
        const sign = before === 'descending' || (before === null && !isNumber) ? 1 : -1;
        for (const other of heads) other.removeAttribute('aria-sort');
        head.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
        const compare = isNumber ? (a, b) => (a ?? -1) - (b ?? -1) : (a, b) => a.localeCompare(b);
        numbers = [...numbers].sort((a, b) => sign *
                                        compare(valueOf(table.rows[a][at]), valueOf(table.rows[b][at])));
        fill();
    }

    const heads = places.map((at) => {
        const {label, meaning, isNumber} = table.columns[at];
        const button =
            element('button', {class: 'plain', type: 'button', onclick: () => sortBy(at, head)}, label);
        const head = element('th', {class: isNumber ? 'number' : null, title: meaning || null}, button);
        return head;
    });
    fill();
    return element('div', {class: 'table'}, numbers.length > shown || details ? search : null,
                   element('table', {}, element('thead', {}, element('tr', {}, heads)), body), more);
}
