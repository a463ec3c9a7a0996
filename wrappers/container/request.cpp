#include "wrappers/container/request.hpp"

#include <sys/mman.h>

#include <csignal>
#include <optional>
#include <random>

#include "wrappers/inject/runtime/freestanding/rank_call.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

std::vector<std::string> words_tagged(std::string_view words, WordTag tag) {
    std::vector<std::string> found;
    for (const std::string_view word : split(words, '\0')) {
        if (word.starts_with(static_cast<char>(tag))) found.emplace_back(word.substr(1));
    }
    return found;
}

/// Nothing where it is another user's, or does not arrive whole.
std::optional<Request> receive_whole_request(int link) {
    ucred peer{};
    if (!has_own_user_as_peer(link, peer)) return std::nullopt;
    const timeval patience{.tv_sec = 60};
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    ByteWithFile first;
    first.receive(link);
    Request request{RankRequest{first.byte}, peer.pid, OwnedDescriptor{static_cast<int>(first.file)}};
    for (std::array<char, 4096> bytes{};;) {
        const long size = uninterrupted_call(SYS_read, link, bytes.data(), bytes.size());
        if (size < 0) return std::nullopt;
        if (size == 0) return request;
        request.words.append(bytes.data(), static_cast<std::size_t>(size));
    }
}

std::string random_socket_name() {
    std::random_device random;
    return "mpiprof-" + std::to_string(random()) + '-' + std::to_string(random());
}

}  // namespace

std::string Request::word(WordTag tag) const {
    const std::vector<std::string> found = words_tagged(words, tag);
    return found.empty() ? "" : found.front();
}

Invocation Request::invocation() const {
    Invocation invocation{.arguments = words_tagged(words, WordTag::argument)};
    for (const std::string& entry : words_tagged(words, WordTag::variable)) {
        const std::size_t equals = entry.find('=');
        if (equals != std::string::npos)
            invocation.environment.set(entry.substr(0, equals), entry.substr(equals + 1));
    }
    return invocation;
}

OwnedDescriptor order_to_end() {
    return OwnedDescriptor{memfd_create("order", MFD_CLOEXEC)};
}

OwnedDescriptor order_to_restart(const Invocation& invocation) {
    std::string words;
    const auto add = [&words](WordTag tag, const std::vector<std::string>& list) {
        for (const std::string& word : list) words += static_cast<char>(tag) + word + '\0';
    };
    add(WordTag::argument, invocation.arguments);
    add(WordTag::variable, invocation.environment.entries());
    OwnedDescriptor order = order_to_end();
    if (write(order.get(), words.data(), words.size()) != std::ssize(words)) return {};
    return order;
}

RequestServer::RequestServer(Handler handler)
    : handler_{std::move(handler)},
      name_{random_socket_name()},
      listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    const AbstractAddress own{name_};
    const bool listens =
        bind(listener_.get(), reinterpret_cast<const sockaddr*>(&own.address), own.size) == 0 &&
        listen(listener_.get(), SOMAXCONN) == 0;
    if (const int error = listens ? start_thread() : errno; error != 0) {
        throw Error{{.what = "cannot listen to the program: " + system_message(error),
                     .remedy = "check the limits on files, processes and memory: ulimit -n -u -v"}};
    }
}

RequestServer::~RequestServer() {
    shutdown(listener_.get(), SHUT_RDWR);
    pthread_join(thread_, nullptr);
}

/// Not a std::thread, whose stack would be as large as `ulimit -s`, which many users set to gigabytes.
int RequestServer::start_thread() {
    constexpr std::size_t stack_size = 512 << 10;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto run = [](void* server) -> void* {
        static_cast<const RequestServer*>(server)->serve();
        return nullptr;
    };
    const int error = pthread_create(&thread_, &attributes, run, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return error;
}

void RequestServer::serve() const {
    for (;;) {
        const OwnedDescriptor link{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
        if (link.get() < 0) break;
        const std::optional<Request> request = receive_whole_request(link.get());
        const OwnedDescriptor file = request ? handler_(*request) : OwnedDescriptor{};
        ByteWithFile answer;
        answer.file = file.get();
        answer.send(link.get());
    }
    shutdown(listener_.get(), SHUT_RDWR);  // whoever connects now is refused, and does not wait
}

}  // namespace mpiprof
