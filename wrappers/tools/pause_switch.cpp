#include "wrappers/tools/pause_switch.hpp"

#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace {

Usage usage_in(const Request& request) {
    std::vector<std::string> numbers = request.words(WordTag::number);
    numbers.resize(4);
    const auto number = [&](std::size_t place) {
        return parse_integer<std::int64_t>(numbers[place]).value_or(0);
    };
    return {number(0), number(1), number(2), number(3)};
}

}  // namespace

PauseSwitch::PauseSwitch(bool start_paused) {
    block_->started_paused = start_paused;
    block_->switches = start_paused ? 1 : 0;
}

void PauseSwitch::listen(Environment& environment, std::function<void(bool)> set_paused) {
    set_paused_ = std::move(set_paused);
    environment.set(PauseBlock::variable, "1");
}

void PauseSwitch::start(pid_t /*program*/) {
    if (!block_->is_paused()) open_interval({});
}

OwnedDescriptor PauseSwitch::answer(const Request& request) {
    if (!set_paused_) return {};
    if (SharedMemory<PauseBlock>::is_asked_for(request)) return block_.lend();
    const bool pauses = !block_->is_paused();
    if (request.kind != (pauses ? RankRequest::pause : RankRequest::resume)) return {};
    if (pauses) close_interval(usage_in(request), Clock::now());
    set_paused_(pauses);
    if (!pauses) open_interval(usage_in(request));
    ++block_->switches;
    return {};
}

void PauseSwitch::finish(const ProgramEnd& program, RankEnd& end) {
    close_interval(program.usage, program.time);
    has_ended_ = true;
    if (block_->switches > 0) end.unpaused = {measured_ns(), measured_usage_.cpu_ns};
    if (!never_resumed()) return;
    end.warnings.push_back(
        {.what = "nothing was measured: the program started paused, and never resumed",
         .cause = "it made no such call, or is static or setuid, so that mpiprof cannot see its calls",
         .remedy =
             "call MPI_Pcontrol(1) or mpiprof_resume() before the part of interest, or leave out --start-paused"});
}

std::int64_t PauseSwitch::measured_ns() const {
    const Clock::duration open = interval_start_ ? Clock::now() - *interval_start_ : Clock::duration{};
    return std::chrono::nanoseconds{measured_ + open}.count();
}

std::optional<Usage> PauseSwitch::measured_usage() const {
    return has_ended_ ? std::optional{measured_usage_} : std::nullopt;
}

void PauseSwitch::open_interval(const Usage& usage) {
    interval_start_ = Clock::now();
    usage_at_start_ = usage;
}

void PauseSwitch::close_interval(const Usage& usage, Clock::time_point time) {
    if (!interval_start_) return;
    measured_ += std::max(time - *interval_start_, Clock::duration{});
    measured_usage_ = measured_usage_ + usage.since(usage_at_start_);
    interval_start_.reset();
}

}  // namespace mpiprof
