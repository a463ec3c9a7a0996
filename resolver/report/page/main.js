// The bar at the top and the keys that work everywhere; and the start of the page.

function setUpTheme() {
    const preference = matchMedia('(prefers-color-scheme: dark)');
    const isDark = () => (view('theme') ? view('theme') === 'dark' : preference.matches);
    const apply = () => document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
    watch(document.documentElement, apply);
    preference.addEventListener('change', apply);
    byId('theme').addEventListener('click', () => go({theme: isDark() ? 'light' : 'dark'}, 'theme'));
}

function setUpChoices() {
    const option = ({number, host, data: state, spawned}) => {
        const label = [
            `rank ${number}`, host && `on ${host}`, spawned && '(spawned)',
            state !== 'complete' && `(${state})`
        ];
        return new Option(label.filter(Boolean).join(' '), number);
    };
    const list = fill(byId('rank'), new Option(`all ${countOf(data.ranks.length, 'rank')}`, ''),
                      data.ranks.map(option));
    list.hidden = data.ranks.length < 2;
    list.addEventListener('change', () => go({rank: list.value, marked: null}));
    watch(list, () => {
        list.value = chosenRank()?.number ?? '';
        list.classList.toggle('narrowed', chosenRank() !== null);
    });
    const undo = (key, text) =>
        button({class: 'narrowed', title: 'Undo this choice', onclick: () => go({[key]: null})}, `${text} ×`);
    live(byId('narrowed'),
         () => [/^[\d,-]+$/.test(view('marked')) && undo('marked', 'marked ranks'),
                chosenWindow() && undo('time', windowText(chosenWindow()))]);
}

/// Escape undoes one thing at a time: the text of a field, the zoom, or the window.
function onKey(event) {
    const field = event.target.closest('input');
    if (event.key === '/' && !field) {
        event.preventDefault();
        (byId('flame-search') ?? byId('filter-functions'))?.focus();
    } else if (event.key === 'Escape' && field?.value) {
        event.preventDefault();
        field.value = '';
        field.dispatchEvent(new Event('input'));
    } else if (event.key === 'Escape') {
        const order = event.target.closest('#timeline') ? ['time', 'zoom'] : ['zoom', 'time'];
        const key = order.find((one) => address.has(one));
        if (key) go({[key]: null, hit: null});
    }
}

function subtitle() {
    const whose = scopeText({}).replace(/^of /, '');
    return [
        whose && element('b', {}, `${asSentence(whose)}: `), data.job.subtitle,
        data.window && div(null, asSentence(data.window))
    ];
}

function start() {
    const cards = allCards();
    document.title = `mpiprof: ${data.title}`;
    fill(byId('title'), data.title);
    fill(byId('pruned'), data.pruned);
    live(byId('subtitle'), subtitle);
    setUpTheme();
    setUpChoices();
    const places = [{key: 'title', title: 'Overview'}, ...cards.filter(({opens}) => !opens)];
    fill(byId('links'), places.map(({key, title}) => link({at: key}, {}, title)));
    fill(byId('cards'), cards.map(drawCard));
    addEventListener('keydown', onKey);
    scrollToPlace();
}

start();
