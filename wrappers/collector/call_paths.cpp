#include "wrappers/collector/call_paths.hpp"

#include <algorithm>

#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t most_modules = 1024;
constexpr std::size_t most_mapped_processes = 16;
constexpr std::size_t most_recent_samples = 4096;
constexpr std::size_t most_recent_frames = 96 << 10;
constexpr std::size_t most_latest_samples = 512;

}  // namespace

CallPaths::CodeRanges CallPaths::read_code_ranges(pid_t process) {
    CodeRanges ranges;
    const std::string maps = file_text("/proc/" + std::to_string(process) + "/maps");
    // "55d0c8a01000-55d0c8a02000 r-xp 00001000 fe:01 1234    /home/me/a.out"
    for (const std::string_view line : split(maps, '\n')) {
        if (line.find("xp ") == std::string_view::npos && line.find("xs ") == std::string_view::npos)
            continue;
        const std::vector<std::string_view> fields = split(line, ' ');
        const std::vector<std::string_view> range = split(fields[0], '-');
        if (fields.size() < 5 || range.size() != 2 || fields[1].find('x') == std::string_view::npos) continue;
        const auto number = [](std::string_view hex) {
            return parse_integer<std::uint64_t>(hex, 16).value_or(0);
        };
        const std::string_view path = line.substr(std::min(line.find_first_of("/["), line.size()));
        const std::uint64_t begin = number(range[0]);
        ranges[number(range[1])] = path.empty()
                                       ? CodeRange{begin, begin, {.pid = static_cast<std::uint32_t>(process)}}
                                       : CodeRange{begin, number(fields[2]), {std::string{path}}};
    }
    return ranges;
}

CodePlace CallPaths::place_of(pid_t process, std::uint64_t address) {
    if (code_.size() > most_mapped_processes) code_.clear();
    CodeRanges& ranges = code_[process];
    const auto find = [&]() -> CodeRange* {
        const auto holder = ranges.upper_bound(address);
        return holder != ranges.end() && holder->second.begin <= address ? &holder->second : nullptr;
    };
    if (find() == nullptr) {
        // Of a process that has ended, the last list is all there is.
        if (CodeRanges now = read_code_ranges(process); !now.empty()) ranges = std::move(now);
    }
    CodeRange* const range = find();
    if (range == nullptr) return marks::unknown_code;
    if (range->number == 0) range->number = module_number(range->module);
    if (range->number == 0) return marks::unknown_code;
    return code_place(range->number, range->offset + (address - range->begin));
}

std::vector<CodePlace> CallPaths::stack_of(pid_t process, std::span<const std::uint64_t> addresses,
                                           bool is_whole) {
    std::vector<CodePlace> stack;
    for (const std::uint64_t address : addresses)
        stack.push_back(place_of(process, stack.empty() ? address : address - 1));
    if (!is_whole && !stack.empty()) stack.push_back(marks::lost_callers);
    return stack;
}

std::size_t CallPaths::module_number(const CodeModule& module) {
    if (const auto known = module_numbers_.find(module); known != module_numbers_.end()) return known->second;
    if (modules_.size() == most_modules) return 0;
    modules_.push_back(module);
    return module_numbers_[module] = modules_.size();
}

std::string_view CallPaths::file_of(CodePlace place) const {
    const std::size_t number = module_of(place);
    return number == 0 || number > modules_.size() ? std::string_view{} : modules_[number - 1].path;
}

void CallPaths::add(const PathSample& sample, std::string_view thread_name) {
    tree_.add(sample, thread_name);
    remember(sample);
}

void CallPaths::remember(const PathSample& sample) {
    latest_[sample.thread] = sample;
    if (latest_.size() > most_latest_samples)
        latest_.erase(
            std::ranges::min_element(latest_, {}, [](const auto& one) { return one.second.moment; }));

    if (!tree_.may_be_main(sample.thread)) return;
    recent_.push_back(sample);
    recent_frames_ += sample.stack.size();
    ++recent_count_;
    while (recent_.size() > most_recent_samples || recent_frames_ > most_recent_frames) {
        recent_frames_ -= recent_.front().stack.size();
        recent_.pop_front();
    }
}

const PathSample* CallPaths::latest(ThreadId thread) const {
    const auto found = latest_.find(thread);
    return found != latest_.end() ? &found->second : nullptr;
}

/// A library that is loaded may take the addresses of one that has gone.
OwnedDescriptor CallPaths::answer(const Request& request) {
    if (request.kind == RankRequest::append_loads) code_.clear();
    return {};
}

void CallPaths::save(Record& measured) {
    const std::size_t first_line = measured.lines.size();
    add_code_modules(measured, modules_);
    if (!tree_.empty()) tree_.save(measured, period_ns_);
    saved_bytes_ = 0;
    for (const RecordLine& line : std::span{measured.lines}.subspan(first_line)) {
        for (const std::string& field : line.fields) saved_bytes_ += field.size() + 1;
    }
}

}  // namespace mpiprof
