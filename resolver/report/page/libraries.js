// Which file each rank loaded for each library. Those on which ranks disagree come first.

function showLibraries(rank) {
    showSection('loaded', data.libraries.length > 0);
    const query = byId('library-search').value;
    const rows = data.libraries.filter((row) => contains(`${row.soname} ${row.path}`, query) &&
                                           (!rank || listHolds(row.ranks, rank.number)));
    const brief = (list) =>
        (list.length > 40 ? element('span', {title: list}, `${list.slice(0, 38)}…`) : list);
    const columns = [
        {
            title: 'library',
            class: 'code',
            value: (row) => row.soname,
            text: (row) => [row.soname, markOf({mark: row.differs && 'ranks differ'})]
        },
        {title: 'path', class: 'code wide', value: (row) => row.path},
        {
            title: 'build-id',
            class: 'code faint',
            value: (row) => row.buildId,
            text: (row) => row.buildId.slice(0, 8)
        },
        {title: 'found by', value: (row) => row.foundBy},
        {title: 'debug', value: (row) => row.debug},
        {title: 'ranks', value: (row) => row.ranks, text: (row) => brief(row.ranks)},
        {title: 'hosts', value: (row) => row.hosts, text: (row) => brief(row.hosts)},
    ];
    byId('libraries').replaceChildren(sortableTable(columns, rows, {firstRows: 10}));
}
