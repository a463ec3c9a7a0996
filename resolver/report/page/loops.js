// The hottest loops of the whole job, each with its figures and advice.

function showLoops() {
    showSection('loops', data.loops.length > 0);
    byId('loop-list').append(...data.loops.map((loop) => {
        const code = data.functions[loop.function];
        const share = element('b', {}, formatShare(loop.cost, data.all.cost.total));
        const title =
            element('p', {}, share, ' ', element('code', {}, code.name), markOf(code), ` at ${loop.place}`);
        const figures = element('p', {class: 'faint'}, loop.figures.join('\n'));
        return element('li', {}, title, figures, element('p', {}, loop.advice));
    }));
}
