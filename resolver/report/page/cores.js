// Where the ranks ran: a row for each host, and in it a box for each core, with the ranks that may use it.

const usualHosts = 8;

/// A rank's busy threads count equally on all of its cores. The hosts where ranks waited most come first.
const hostsOf = remembered((table) => {
    const hosts = new Map();
    for (const row of rowNumbers(table)) {
        const [rank, name, list, threads, jobCores, waiting] = [
            'rank', 'host', 'cores', 'threads', 'job\'s cores', 'waiting'
        ].map((label) => valueIn(table, row, label));
        if (!hosts.has(name))
            hosts.set(name, {name, jobCores, ranks: [], threads: 0, waiting: 0, cores: new Map()});
        const host = hosts.get(name);
        host.ranks.push(rank);
        host.threads += threads;
        host.waiting = Math.max(host.waiting, waiting);
        const cores = numbersIn(list);
        for (const number of cores) {
            if (!host.cores.has(number)) host.cores.set(number, {number, ranks: [], load: 0});
            host.cores.get(number).ranks.push(rank);
            host.cores.get(number).load += threads / cores.length;
        }
    }
    return [...hosts.values()].sort((a, b) => Math.floor(10 * b.waiting) - Math.floor(10 * a.waiting));
});

function coreBox({number, ranks, load}, chosen) {
    const list = listOf(ranks);
    const title = `core ${number}: ${nameRanks(list)}; ${Number(load.toFixed(2))} busy threads for this core`;
    const style =
        classes('core', load > 1.01 && 'shared', load < 0.5 && 'spare', ranks.includes(chosen) && 'chosen');
    const onclick = () =>
        toggleRank(ranks.includes(chosen) ? ranks[ranks.indexOf(chosen) + 1] ?? chosen : ranks[0]);
    const name = list.length > 9 ? `${ranks.length} ranks` : list;
    return button({class: style, title, onclick}, element('small', {}, `core ${number}`), name);
}

function hostRow({name, ranks, threads, jobCores, waiting, cores}, chosen) {
    const facts = [
        `${nameRanks(listOf(ranks))}: ${countOf(threads, 'busy thread')} on ${countOf(cores.size, 'core')}`,
        jobCores > cores.size && ` of the job's ${jobCores}`,
        waiting >= 0.005 && `; a rank waited for a core for up to ${formatShare(waiting, 1)} of its time`
    ];
    const boxes =
        [...cores.values()].sort((a, b) => a.number - b.number).map((core) => coreBox(core, chosen));
    return div('host', element('p', {}, element('b', {}, name), ' ', span('faint', facts)),
               div('cores', boxes));
}

function coresWidget(table, id) {
    const hosts = hostsOf(table);
    const chosen = chosenRank()?.number;
    const showsAll = view(`all.${id}`) !== '';
    const shown = hosts.filter(({ranks}, i) => showsAll || i < usualHosts || ranks.includes(chosen));
    const colours =
        [['one busy thread at most', 'var(--core)'], ['more busy threads than cores', 'var(--shared-core)']];
    return [
        div('tools', legend(colours)), shown.map((host) => hostRow(host, chosen)),
        hosts.length > usualHosts && moreButton(id, hosts.length, showsAll),
        detail('Each box is a core, with the ranks that may run on it.')
    ];
}
