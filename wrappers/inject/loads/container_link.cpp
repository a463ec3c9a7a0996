#include "wrappers/inject/loads/load_log.hpp"

namespace mpiprof {
namespace {

/// The words with this tag, as exec wants them. Null without memory.
char** tagged_words(std::string_view words, WordTag tag) {
    auto** const array = map_pages<char*>((words.size() / 2 + 1) * sizeof(char*));
    if (array == nullptr) return nullptr;
    for (char** slot = array; !words.empty();) {
        const std::string_view word = take_until(words, word_end);
        if (word.starts_with(static_cast<char>(tag))) *slot++ = const_cast<char*>(word.data() + 1);
    }
    return array;
}

void go_on_as_told(RankCall& call, const ProcessStart& start, std::string_view program) {
    call.add(WordTag::program, program);
    for (char** word = start.arguments; *word != nullptr; ++word) call.add(WordTag::argument, *word);
    for (char** word = start.environment; *word != nullptr; ++word) call.add(WordTag::variable, *word);
    const long answer = call.finish();
    if (answer < 0) return;
    const long size = system_call(SYS_lseek, answer, 0, SEEK_END);
    if (size == 0) exit_process(violation_status);
    const long bytes = system_call(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, answer, 0);
    system_call(SYS_close, answer);
    if (bytes < 0) return;
    const std::string_view words{reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size)};
    start.restart(tagged_words(words, WordTag::argument), tagged_words(words, WordTag::variable));
}

}  // namespace

void ContainerLink::open(const RankLink& rank, const ProcessStart& start, std::string_view program) {
    rank_ = &rank;
    if (rank.keeper.pid == 0) return;
    is_entering_ = start.variable(container_variable) == container_entering;
    is_inside_ = start.variable(container_variable) == container_entered;
    if (!is_container_runtime(file_name_of(program)) || start.through_loader) return;
    RankCall call{*rank_, RankRequest::start_runtime};
    go_on_as_told(call, start, program);
}

void ContainerLink::enter(const ProcessStart& start, std::string_view program, const char* libc) const {
    // Such a process could not be started again.
    if (start.through_loader || !RawFile{start.program(), O_PATH}.is_open()) return;
    const RawFile library{libc, O_RDONLY};
    RankCall call{*rank_, RankRequest::enter, library.descriptor()};
    go_on_as_told(call.add(WordTag::forced, forced_.view()), start, program);
}

void ContainerLink::offer(const ElfView& object, long file, std::string_view resolved_path) const {
    if (file < 0) return;
    RankCall{*rank_, RankRequest::save_object, file}
        .add(WordTag::path, resolved_path)
        .add(WordTag::identity, saved_name(object).view())
        .finish();
}

}  // namespace mpiprof
