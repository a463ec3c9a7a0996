#include "resolver/report/wording.hpp"

#include <csignal>
#include <map>

#include "wrappers/message/words.hpp"

namespace mpiprof {

std::string_view name_of(NamedBy source) {
    switch (source) {
        case NamedBy::debuginfo: return "debuginfo";
        case NamedBy::symbols: return "symbols";
        case NamedBy::code_match: return "code-match";
        case NamedBy::profile: return "profile";
        case NamedBy::address: break;
    }
    return "address";
}

std::string_view name_of(RankData data) {
    switch (data) {
        case RankData::complete: return "complete";
        case RankData::partial: return "partial";
        case RankData::skipped: return "skipped";
        case RankData::missing: break;
    }
    return "missing";
}

std::string signal_name(int signal) {
    // glibc has sigabbrev_np only from 2.32, which many clusters lack.
    static const std::map<int, std::string_view> names{
        {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"},
        {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"},
        {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"}, {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},
        {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGPROF, "PROF"}, {SIGSYS, "SYS"}};
    const auto name = names.find(signal);
    return "SIG" + (name != names.end() ? std::string{name->second} : std::to_string(signal));
}

std::string trust_mark(const Symbols& symbols, FunctionId function) {
    const Function& named = symbols.functions[function];
    if (named.named_by == NamedBy::address) return "";
    if (named.named_by == NamedBy::profile && !symbols.misattributed) return "";
    std::vector<std::string> marks;
    if (named.named_by == NamedBy::code_match) marks.emplace_back(name_of(named.named_by));
    if (!symbols.modules[named.module].verified) marks.emplace_back("unverified");
    return join(marks, ",");
}

std::string source_path(const Symbols& symbols, SourceFileId file) {
    return file ? symbols.files[file].path : "";
}

std::string short_source(const Symbols& symbols, SourceFileId file, std::uint32_t line) {
    const std::string name{base_name(source_path(symbols, file))};
    return name.empty() || line == 0 ? name : name + ':' + std::to_string(line);
}

std::string short_module(const Profile& profile, ModuleId module) {
    const std::string& path = profile.modules[module].path;
    return path.empty() ? "[unknown]" : std::string{base_name(path)};
}

std::string marked_name(const Symbols& symbols, FunctionId function) {
    const std::string mark = trust_mark(symbols, function);
    return symbols.functions[function].name + (mark.empty() ? "" : " [" + mark + ']');
}

}  // namespace mpiprof
