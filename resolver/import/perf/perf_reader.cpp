// Reads perf.data: as a file or from a pipe, plain or compressed, finished or not.
#include <algorithm>
#include <map>

#include "resolver/import/perf/deferred_chains.hpp"
#include "resolver/import/perf/passed_over.hpp"
#include "resolver/import/perf/record_stream.hpp"
#include "resolver/import/perf/sample_stacks.hpp"
#include "resolver/import/recording.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {
namespace perf {
namespace {

class Reader {
public:
    Reader(const ProfileSource& source, Recording& recording)
        : source_{source},
          recording_{recording},
          header_{read_file_header(source.bytes)},
          machine_{source, header_, recording.tables},
          stacks_{machine_, recording.tables, source.unwinder} {}

    void read() {
        std::string damage = header_.damage;
        try {
            const std::size_t text_size =
                for_each_record(header_, source_.file_backed, [this](const Record& record) { take(record); });
            if (text_size != 0) warn_of_text(text_size);
        } catch (const MalformedInput& error) {
            if (damage.empty()) damage = error.what();
        }
        deferred_.finish();
        describe_recording();
        if (!slicer_.empty() && !lacks_times_)
            recording_.rank.sliced_costs.push_back(std::move(slicer_).finish());
        if (damage.empty() && header_.events.all().empty()) damage = "it describes no event";
        if (damage.empty() && strays_ != 0)
            damage = count_of(strays_, "sample") + " in it belong to no event";
        if (!damage.empty()) throw MalformedInput{damage};
    }

private:
    struct SampledThread {
        std::uint32_t pid = 0;
        std::uint32_t tid = 0;
        AddressSpace* process = nullptr;
        StreamId stream;
    };

    /// Samples come in long series from one thread.
    const SampledThread& thread_of(const Sample& sample) {
        if (last_.process == nullptr || last_.pid != sample.pid || last_.tid != sample.tid) {
            last_ = {sample.pid, sample.tid, &machine_.process(sample.pid),
                     recording_.costs.stream(sample.pid, sample.tid)};
            recording_.costs[last_.stream].name = machine_.thread_name(sample.tid);
        }
        return last_;
    }

    void take(const Record& record) {
        Cursor body{record.body};
        if (record.type == RecordType::sample) {
            add_sample(record);
        } else if (record.type == RecordType::lost) {
            body.skip(sizeof(std::uint64_t));  // the event
            lost_records_ += body.read<std::uint64_t>();
        } else if (record.type == RecordType::lost_samples) {
            if ((record.misc & misc::lost_by_filter) == 0) lost_samples_ += body.read<std::uint64_t>();
        } else if (record.type == RecordType::deferred_callchain) {
            if (const Event* const event = header_.events.of(record))
                deferred_.complete(record, event->attribute);
        } else {
            last_ = {};
            if (!start_ && record.type < RecordType::attribute) start_ = header_.events.time_of(record);
            passed_over_.note(record);
            machine_.apply(record);
        }
    }

    void add_sample(const Record& record) {
        Event* const event = header_.events.of(record);
        if (event == nullptr) {
            ++strays_;
            return;
        }
        Sample sample = parse_sample(record, event->attribute);
        ++samples_;
        if (machine_.serves_container(sample.pid)) return;
        // An inherited counter counts for each thread by itself.
        const std::uint32_t counting_thread = event->attribute.is_inherited() ? sample.tid : 0;
        for (CounterValue& counter : sample.counters) {
            const std::uint64_t before = std::exchange(counts_[{counter.id, counting_thread}], counter.count);
            counter.count -= std::min(counter.count, before);
        }
        if (DeferredChains::is_deferred(sample)) {
            deferred_.hold(sample, static_cast<std::size_t>(event - header_.events.all().data()));
        } else {
            charge_sample(sample, *event);
        }
    }

    /// Its counters hold their growth since the sample before.
    void charge_sample(const Sample& sample, Event& event) {
        AddressSpace* const process = thread_of(sample).process;
        set_time(sample.time);
        const StackId stack = stacks_.stack_of(sample, event.attribute, header_.architecture, *process);

        if (sample.counters.empty()) charge(event, stack, sample.period);
        for (const CounterValue& counter : sample.counters) {
            Event* const member = header_.events.with_id(counter.id);
            if (member != nullptr && counter.count != 0) charge(*member, stack, counter.count);
        }
    }

    /// perf's clock is its own. Its first record is that of the program's start.
    void set_time(std::optional<std::uint64_t> time) {
        lacks_times_ = lacks_times_ || !time;
        if (!start_) start_ = time;
        time_ns_ = static_cast<std::int64_t>(time.value_or(0) - start_.value_or(0));
    }

    void charge(Event& event, StackId stack, std::uint64_t period) {
        if (!event.metric && described_events_ != header_.events.all().size()) add_metrics();
        if (period > INT64_MAX) throw MalformedInput{"a sample has a period of more than 63 bits"};
        if (!event.metric) return;
        const auto cost = static_cast<Cost>(period);
        recording_.costs.add(last_.stream, StackCost{stack, event.metric, cost, 1});
        slicer_.add({time_ns_, {last_.pid, last_.tid, event.metric}, stack, cost, 1});
    }

    /// As late as possible: a pipe names its events after it has described them.
    void add_metrics() {
        header_.events.add_metrics(recording_);
        described_events_ = header_.events.all().size();
    }

    void describe_recording() {
        add_metrics();
        bool counts_twice = false;  // since 6.1, perf ends with the sum of what the kernel told on the way
        JobDescription& job = recording_.job;
        for (const Event& event : header_.events.all()) {
            const Attribute& layout = event.attribute;
            counts_twice = counts_twice || (layout.read_format & read_format::lost) != 0;
            if (!event.metric || !(layout.has(Field::callchain) || layout.has(Field::user_stack))) continue;
            recording_.shape = CostShape::stacks;
            if (layout.has_branch_calls() && !layout.has(Field::user_stack)) continue;
            job.stack_source =
                layout.has(Field::user_stack) ? StackSource::unwinding : StackSource::frame_pointers;
            if (layout.has(Field::user_stack)) job.stack_size = layout.user_stack_size;
        }
        job.command = profiled_command(header_);
        for (Problem& warning : passed_over_.warnings(header_.events.all(), samples_))
            recording_.warnings.push_back(std::move(warning));
        if (recording_.rank.host.empty()) recording_.rank.host = header_.host;
        recording_.rank.lost_samples +=
            counts_twice ? std::max(lost_records_, lost_samples_) : lost_records_ + lost_samples_;
    }

    void warn_of_text(std::size_t size) {
        recording_.warnings.push_back(
            {"the perf.data ends in text, which was ignored",
             count_of(size, "byte") + " of messages went into the same pipe as the data",
             "keep them apart: perf record -o - ... >perf.data 2>perf.log"});
    }

    const ProfileSource& source_;
    Recording& recording_;
    FileHeader header_;
    Machine machine_;
    SampleStacks stacks_;
    DeferredChains deferred_{[this](const Sample& sample, std::size_t event) {
        charge_sample(sample, header_.events.all()[event]);
    }};
    PassedOver passed_over_;
    SampledThread last_;
    std::optional<std::uint64_t> start_;
    std::int64_t time_ns_ = 0;  ///< of the last sample
    bool lacks_times_ = false;
    CostSlicer slicer_{0, std::int64_t{1} << 22, 256};
    /// The last value of each counter, by its id and thread.
    std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t> counts_;
    std::uint64_t samples_ = 0;
    std::size_t described_events_ = 0;
    std::uint64_t lost_records_ = 0;
    std::uint64_t lost_samples_ = 0;
    std::uint64_t strays_ = 0;
};

}  // namespace
}  // namespace perf

constinit const FileFormat perf_format{
    .tool = "perf",
    .recognizes = [](Bytes start) { return as_text(start).starts_with("PERFILE2"); },
    .read =
        [](const ProfileSource& source, Recording& recording) {
            perf::Reader{source, recording}.read();
        },
    .holds_only_costs = true,
};

}  // namespace mpiprof
