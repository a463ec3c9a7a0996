#include "resolver/unwind/frame_unwinder.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "resolver/unwind/module_frames.hpp"
#include "wrappers/unwind/frame_step.hpp"
#include "wrappers/unwind/frame_walk.hpp"

namespace mpiprof {
namespace {

/// The rules of one instruction, in their small form where they have one.
class FrameStep {
public:
    FrameStep(const FrameRules& rules, const Conventions& conventions)
        : plain_{PlainStep::of(rules, conventions.stack_pointer)},
          rules_{plain_ ? nullptr : std::make_unique<FrameRules>(rules)},
          stack_pointer_{conventions.stack_pointer} {}

    bool is_outermost() const { return rules_ && rules_->is_outermost(); }
    bool is_signal_frame() const { return rules_ && rules_->signal_frame; }

    std::optional<Word> take(Registers& registers, const ThreadMemory& memory) const {
        return plain_ ? plain_->take(registers, memory)
                      : take_step(*rules_, stack_pointer_, registers, memory);
    }

private:
    std::optional<PlainStep> plain_;
    std::unique_ptr<FrameRules> rules_;
    std::size_t stack_pointer_;
};

/// A place where a thread was interrupted, or to which it will return.
struct Stop {
    bool plausible = false;  ///< false for a return address that no call can have left
    std::optional<FrameStep> step;
    bool is_planted = false;  ///< no call lies before this return address

    /// Where the step comes from the prologue: the function, in bytes before and behind this place.
    struct Extent {
        std::uint64_t before;
        std::uint64_t behind;
    };
    std::optional<Extent> prologue_of;
};

Stop examine_stop(const ModuleFrames* frames, FileOffset offset, Arrival arrival) {
    if (frames == nullptr) return {.plausible = true};
    const std::optional<ElfAddress> address = frames->address_of(offset);
    if (!address) return {};
    if (const auto rules = frames->planted_return_at(*address, arrival)) {
        return {true, FrameStep{*rules, frames->conventions()}, true};
    }
    // A call that never returns may be its function's last instruction.
    const bool returning = arrival == Arrival::returning;
    const auto layout = frames->layout_at(returning ? ElfAddress{value(*address) - 1} : *address);
    Stop stop{.plausible =
                  !returning || frames->follows_call(*address) || (layout && layout->rules.signal_frame)};
    if (!layout) return stop;
    stop.step.emplace(layout->rules, frames->conventions());
    stop.is_planted = layout->rules.signal_frame;
    if (const auto& function = layout->prologue_of) {
        stop.prologue_of = {value(*address) - value(function->begin), value(function->end) - value(*address)};
    }
    return stop;
}

template <class Owner>
struct StopKey {
    const Owner* owner;
    FileOffset offset;
    Arrival arrival;

    bool operator==(const StopKey&) const = default;

    struct Hash {
        std::size_t operator()(const StopKey& key) const noexcept {
            return std::hash<const Owner*>{}(key.owner) * 31 + value(key.offset);
        }
    };
};

template <class Owner, class Value>
using StopMap = std::unordered_map<StopKey<Owner>, Value, typename StopKey<Owner>::Hash>;

/// Indexes each module and examines each place once, for all ranks and threads.
class SharedFrames {
public:
    explicit SharedFrames(ModuleStore& modules) : modules_{modules} {}

    /// Null where the module's code was not found.
    const ModuleFrames* of(const Module& module) {
        const ModuleFiles* files = unwindable_files(module, modules_);
        if (files == nullptr) return nullptr;
        const std::lock_guard lock{mutex_};
        return &frames_.try_emplace(files, *files).first->second;
    }

    const Stop& stop(const StopKey<ModuleFrames>& key) {
        {
            const std::lock_guard lock{mutex_};
            if (const auto known = stops_.find(key); known != stops_.end()) return known->second;
        }
        Stop examined = examine_stop(key.owner, key.offset, key.arrival);
        const std::lock_guard lock{mutex_};
        return stops_.try_emplace(key, std::move(examined)).first->second;
    }

private:
    ModuleStore& modules_;
    std::mutex mutex_;
    std::map<const ModuleFiles*, ModuleFrames> frames_;
    StopMap<ModuleFrames, Stop> stops_;
};

/// One thread's way to them without a lock, since a profile's stacks pass through few places many times.
class KnownStops {
public:
    explicit KnownStops(SharedFrames& frames) : frames_{frames} {}

    /// Null for an address in no mapping.
    const Stop* at(Word address, Arrival arrival, const CodeMap& code) {
        const std::optional<CodeMap::Place> place = code.locate(RuntimeAddress{address});
        if (!place || place->module->kind == ModuleKind::unknown) return nullptr;
        const auto [known, is_new] = stops_.try_emplace({place->module, place->offset, arrival});
        if (is_new) known->second = &frames_.stop({frames_of(*place->module), place->offset, arrival});
        return known->second;
    }

private:
    const ModuleFrames* frames_of(const Module& module) {
        const auto [known, is_new] = modules_.try_emplace(&module);
        if (is_new) known->second = frames_.of(module);
        return known->second;
    }

    SharedFrames& frames_;
    std::unordered_map<const Module*, const ModuleFrames*> modules_;
    StopMap<Module, const Stop*> stops_;
};

/// The way outwards through one sample's frames.
class StackWalk {
public:
    StackWalk(const StackSnapshot& snapshot, const Conventions& conventions, const CodeMap& code,
              KnownStops& stops)
        : conventions_{conventions},
          code_{code},
          stops_{stops},
          memory_{snapshot.registers[conventions.stack_pointer], snapshot.stack} {
        for (std::size_t number = 0; number < snapshot.registers.size(); ++number) {
            if ((snapshot.known_registers >> number & 1U) != 0)
                registers_.set(number, snapshot.registers[number]);
        }
        frame_ = interrupted_at(value(snapshot.instruction));
    }

    /// Appends the callers, and returns whether the last of them is the thread's outermost frame.
    bool run(std::vector<RuntimeAddress>& frames) {
        // Every frame but an interrupted one takes up stack, so more than this means a circle.
        const std::size_t most_frames = memory_.window().size() / sizeof(Word) + 2;
        for (std::size_t count = 0; count < most_frames; ++count) {
            if (frame_.stop == nullptr || !frame_.stop->step) return false;
            if (frame_.stop->step->is_outermost()) return true;
            if (!leave_frame()) return false;
            frames.push_back(shown_address());
        }
        return false;
    }

private:
    struct Position {
        Word address = 0;
        Arrival arrival = Arrival::interrupted;
        const Stop* stop = nullptr;
    };

    Position interrupted_at(Word address) {
        return {address, Arrival::interrupted, stops_.at(address, Arrival::interrupted, code_)};
    }

    /// Takes off a pointer-authentication signature, whose width the sample does not record.
    std::optional<Position> returning_to(std::optional<Word> stored) {
        if (!stored) return std::nullopt;
        for (const unsigned width : conventions_.address_widths) {
            const Word address = *stored & (~Word{0} >> (64 - width));
            const Stop* stop = stops_.at(address, Arrival::returning, code_);
            if (stop != nullptr && stop->plausible) return Position{address, Arrival::returning, stop};
        }
        return std::nullopt;
    }

    bool leave_frame() {
        const bool interrupted = frame_.arrival == Arrival::interrupted;
        if (interrupted && frame_.stop->prologue_of && !frame_pointer_is_own()) return false;
        const FrameStep& step = *frame_.stop->step;
        const std::optional<Word> stack_before = registers_.get(conventions_.stack_pointer);
        if (interrupted) registers_.set(conventions_.instruction, frame_.address);

        const std::optional<Word> stored = step.take(registers_, memory_);
        if (!stored) return false;
        if (step.is_signal_frame()) {
            frame_ = interrupted_at(*stored);
            return frame_.stop != nullptr;
        }
        const std::optional<Word> stack_after = registers_.get(conventions_.stack_pointer);
        if (interrupted ? stack_after < stack_before : stack_after <= stack_before) return false;
        const std::optional<Position> caller = returning_to(stored);
        if (caller) frame_ = *caller;
        return caller.has_value();
    }

    /// Behind the epilogue the frame pointer is the caller's again, and following it would skip the caller.
    bool frame_pointer_is_own() {
        if (!conventions_.link) {
            const std::optional<Word> top = registers_.get(conventions_.stack_pointer);
            return top && !returning_to(memory_.read(*top));
        }
        const std::optional<Word> link = registers_.get(*conventions_.link);
        const std::optional<Word> record = registers_.get(conventions_.frame_pointer);
        if (!link || !record) return false;
        const auto [before, behind] = *frame_.stop->prologue_of;
        const bool has_called = *link - (frame_.address - before) < before + behind;
        return has_called || memory_.read(*record + sizeof(Word)) == link;
    }

    RuntimeAddress shown_address() const {
        if (frame_.arrival == Arrival::interrupted || frame_.stop->is_planted)
            return RuntimeAddress{frame_.address};
        return call_site(ReturnAddress{frame_.address});
    }

    const Conventions& conventions_;
    const CodeMap& code_;
    KnownStops& stops_;
    CopiedMemory memory_;
    Registers registers_;
    Position frame_;
};

class FrameSession final : public Unwinder::Session {
public:
    explicit FrameSession(SharedFrames& frames) : stops_{frames} {}

    bool unwind(const StackSnapshot& snapshot, const CodeMap& code,
                std::vector<RuntimeAddress>& frames) override {
        frames.push_back(snapshot.instruction);
        const Conventions* conventions = conventions_of(snapshot.architecture);
        return conventions != nullptr && StackWalk{snapshot, *conventions, code, stops_}.run(frames);
    }

private:
    KnownStops stops_;
};

class FrameUnwinder final : public Unwinder {
public:
    explicit FrameUnwinder(ModuleStore& modules) : frames_{modules} {}

    std::unique_ptr<Session> start() const override { return std::make_unique<FrameSession>(frames_); }

private:
    mutable SharedFrames frames_;
};

}  // namespace

std::unique_ptr<Unwinder> make_frame_unwinder(ModuleStore& modules) {
    return std::make_unique<FrameUnwinder>(modules);
}

}  // namespace mpiprof
