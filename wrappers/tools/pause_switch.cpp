#include "wrappers/tools/pause_switch.hpp"

#include <poll.h>

#include "wrappers/inject/runtime/freestanding/rank_call.hpp"

namespace mpiprof {
namespace {

std::optional<PauseRequest> receive_request(int link) {
    constexpr int patience_ms = 10'000;
    pollfd arrival{.fd = link, .events = POLLIN};
    PauseRequest request;
    ucred peer{};
    if (!has_own_user_as_peer(link, peer) || poll(&arrival, 1, patience_ms) <= 0) return std::nullopt;
    return recv(link, &request, sizeof request, 0) == sizeof request ? std::optional{request} : std::nullopt;
}

}  // namespace

PauseSwitch::PauseSwitch(bool start_paused) {
    block_->started_paused = start_paused;
    block_->switches = start_paused ? 1 : 0;
}

void PauseSwitch::listen(Environment& environment) {
    listener_ = OwnedDescriptor{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    block_->address.sun_family = AF_UNIX;
    block_->address_size = sizeof block_->address;
    auto* const address = reinterpret_cast<sockaddr*>(&block_->address);
    // Bound without a name, it gets a free one from the kernel.
    if (bind(listener_.get(), address, sizeof(sa_family_t)) != 0 ||
        ::listen(listener_.get(), SOMAXCONN) != 0 ||
        getsockname(listener_.get(), address, &block_->address_size) != 0) {
        throw Error{
            {.what = "cannot make the socket on which MPI_Pcontrol is heard: " + system_message(errno),
             .remedy = "measure the whole run, with --no-pause"}};
    }
    environment.set(PauseBlock::variable, block_.path());
}

void PauseSwitch::serve(const std::function<void(bool)>& set_paused) {
    const OwnedDescriptor link{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    const std::optional<PauseRequest> request = receive_request(link.get());
    if (!request || request->paused == block_->is_paused()) return;
    if (request->paused) close_interval(request->usage);
    set_paused(request->paused);
    if (!request->paused) open_interval(request->usage);
    ++block_->switches;
}

void PauseSwitch::note_start() {
    if (!block_->is_paused()) open_interval({});
}

void PauseSwitch::note_end(const Usage& usage) {
    close_interval(usage);
    has_ended_ = true;
    listener_ = {};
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

void PauseSwitch::close_interval(const Usage& usage) {
    if (!interval_start_) return;
    measured_ += Clock::now() - *interval_start_;
    measured_usage_ = measured_usage_ + usage.since(usage_at_start_);
    interval_start_.reset();
}

}  // namespace mpiprof
