// A table that sorts by any column, shows its first rows, and may open a row.
//
// A column is {title, value(row), text(row), share(row), class}: it sorts by value and shows text.

function tableCell(column, row) {
    const shown = (column.text ?? column.value)(row) ?? '';
    if (!column.share) return element('td', {class: column.class ?? null}, shown);
    return element('td', {class: 'number share', style: `--share:${100 * column.share(row)}%`}, shown);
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

function sortableTable(columns, rows, {firstRows = 20, details = null} = {}) {
    const body = element('tbody');
    const more = element('button', {class: 'more', type: 'button', onclick: () => fill(Infinity)},
                         `Show all ${rows.length}`);
    let shown = firstRows;

    function fill(count) {
        shown = count;
        body.replaceChildren(...rows.slice(0, count).map((row) => {
            const cells = columns.map((column) => tableCell(column, row));
            return details ? openableRow(cells, () => details(row)) : element('tr', {}, cells);
        }));
        more.hidden = count >= rows.length;
    }

    function sortBy(column, head) {
        const isText = rows.some((row) => typeof column.value(row) === 'string');
        const before = head.getAttribute('aria-sort');
        const sign = before === 'descending' || (before === null && isText) ? 1 : -1;
        for (const other of heads) other.removeAttribute('aria-sort');
        head.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
        const compare = isText ? (a, b) => (a ?? '').localeCompare(b ?? '') : (a, b) => (a ?? -1) - (b ?? -1);
        rows = [...rows].sort((a, b) => sign * compare(column.value(a), column.value(b)));
        fill(shown);
    }

    const heads = columns.map((column) => {
        const button = element(
            'button', {class: 'plain', type: 'button', onclick: () => sortBy(column, head)}, column.title);
        const head =
            element('th', {class: column.share || column.class === 'number' ? 'number' : null}, button);
        return head;
    });
    fill(firstRows);
    return element('div', {}, element('table', {}, element('thead', {}, element('tr', {}, heads)), body),
                   more);
}
