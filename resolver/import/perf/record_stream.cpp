#include "resolver/import/perf/record_stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "resolver/bytes/decompress.hpp"
#include "resolver/import/page_return.hpp"

namespace mpiprof::perf {
namespace {

bool is_message_text(Bytes bytes) {
    return bytes.size() >= sizeof(RecordHeader) && std::ranges::all_of(as_text(bytes), [](char letter) {
               return letter == '\n' || letter == '\r' || letter == '\t' || (letter >= ' ' && letter <= '~');
           });
}

/// Fresh memory costs more than unpacking does, so a thread keeps its buffers from one file to the next.
thread_local std::vector<std::vector<std::byte>> spare_buffers;

std::vector<std::byte> take_spare_buffer() {
    if (spare_buffers.empty()) return {};
    std::vector<std::byte> buffer = std::move(spare_buffers.back());
    spare_buffers.pop_back();
    return buffer;
}

class RecordStream {
public:
    RecordStream(FileHeader& header, bool file_backed, const std::function<void(const Record&)>& visit)
        : header_{header}, visit_{visit}, pages_{file_backed ? header.records : Bytes{}} {}

    std::size_t run() {
        Cursor cursor{header_.records};
        std::optional<std::string> damage;
        try {
            read_records(cursor);
        } catch (const MalformedInput& error) {
            damage = error.what();
        }
        hand_out_until(UINT64_MAX);
        if (damage) {
            throw MalformedInput{fmt::format("{}, after {} of {} bytes of records", *damage,
                                             cursor.position(), header_.records.size())};
        }
        return cursor.remaining();
    }

private:
    struct Waiting {
        std::uint64_t time;
        Record record;
    };

    /// What a compressed record unpacked to. It lives while any record in it waits.
    struct Chunk {
        std::vector<std::byte> bytes;
        std::size_t size = 0;
        std::uint64_t latest = 0;
    };

    void read_records(Cursor& cursor) {
        while (!cursor.at_end()) {
            if (header_.piped && is_message_text(header_.records.subspan(cursor.position()))) return;
            const std::optional<Record> record = take_record(cursor);
            if (!record) throw MalformedInput{"it ends within a record"};
            cursor.skip(uncounted_size(*record));
            if (const std::optional<Bytes> packed = packed_part(*record)) {
                unpack(*packed);
            } else {
                take_in(*record);
            }
            if (waiting_size_ > max_waiting_size) hand_out_until(latest_);
            pages_.advance_to(cursor.position());
        }
        // perf never writes what zstd still holds when a compressed record is full and no more data comes.
        // So a file that it has finished may lack its last few samples, and is whole nonetheless.
        const bool is_finished = !header_.piped && header_.damage.empty();
        if (!unfinished_.empty() && !is_finished)
            throw MalformedInput{"its compressed data ends within a record"};
    }

    /// All compressed records are pieces of one zstd stream, and a record inside may span two of them.
    void unpack(Bytes packed) {
        if (!decompressor_) decompressor_.emplace(Compression::zstd);
        std::vector<std::byte> bytes = take_spare_buffer();
        std::size_t filled = unfinished_.size();
        bytes.resize(std::max(bytes.size(), filled));
        std::ranges::copy(unfinished_, bytes.begin());
        decompressor_->fill(packed, bytes, filled, max_unpacked_record_size);
        waiting_size_ += filled + Decompressor::spare_room;

        Chunk& chunk = chunks_.emplace_back(Chunk{std::move(bytes), filled, UINT64_MAX});
        Cursor cursor{Bytes{chunk.bytes}.first(filled)};
        while (const std::optional<Record> record = take_record(cursor)) take_in(*record);
        const Bytes rest = cursor.take(cursor.remaining());
        unfinished_.assign(rest.begin(), rest.end());
        chunk.latest = latest_;
    }

    void take_in(const Record& record) {
        if (record.type == RecordType::finished_round) {
            // Every buffer has been read once more, so nothing older than the previous round can follow.
            hand_out_until(std::exchange(previous_round_, latest_));
        } else if (record.type >= RecordType::attribute) {
            add_to_header(header_, record);
            visit_(record);
        } else if (const auto time = header_.events.time_of(record)) {
            waiting_.push_back({*time, record});
            waiting_size_ += sizeof(Waiting);
            latest_ = std::max(latest_, *time);
        } else {
            visit_(record);
        }
    }

    void hand_out_until(std::uint64_t time) {
        if (!std::ranges::is_sorted(waiting_, {}, &Waiting::time))
            std::ranges::stable_sort(waiting_, {}, &Waiting::time);
        const auto end = std::ranges::upper_bound(waiting_, time, {}, &Waiting::time);
        try {
            for (auto next = waiting_.begin(); next != end; ++next) visit_(next->record);
        } catch (const MalformedInput&) {
            waiting_.clear();  // none may be handed out twice
            throw;
        }
        waiting_size_ -= static_cast<std::size_t>(end - waiting_.begin()) * sizeof(Waiting);
        waiting_.erase(waiting_.begin(), end);
        for (; !chunks_.empty() && chunks_.front().latest <= time; chunks_.pop_front()) {
            waiting_size_ -= chunks_.front().size + Decompressor::spare_room;
            spare_buffers.push_back(std::move(chunks_.front().bytes));
        }
    }

    FileHeader& header_;
    const std::function<void(const Record&)>& visit_;
    PageReturn pages_;

    std::vector<Waiting> waiting_;
    std::size_t waiting_size_ = 0;
    std::uint64_t latest_ = 0;
    std::uint64_t previous_round_ = 0;

    std::optional<Decompressor> decompressor_;
    std::deque<Chunk> chunks_;
    std::vector<std::byte> unfinished_;
};

}  // namespace

std::optional<Record> take_record(Cursor& cursor) {
    if (cursor.remaining() < sizeof(RecordHeader)) return std::nullopt;
    Cursor ahead = cursor;
    const auto start = ahead.read<RecordHeader>();
    if (start.size < sizeof start || start.type >= RecordType::beyond_any) {
        throw MalformedInput{"a record has an impossible type or size"};
    }
    if (start.size > cursor.remaining()) return std::nullopt;
    const Record record{start.type, start.misc, ahead.take(start.size - sizeof start)};
    cursor = ahead;
    return record;
}

std::uint64_t uncounted_size(const Record& record) {
    Cursor body{record.body};
    if (record.type == RecordType::auxtrace) return body.read<std::uint64_t>();
    return record.type == RecordType::tracing_data ? body.read<std::uint32_t>() : 0;
}

std::optional<Bytes> packed_part(const Record& record) {
    if (record.type == RecordType::compressed) return record.body;
    if (record.type != RecordType::compressed2) return std::nullopt;
    Cursor body{record.body};
    return body.take(body.read<std::uint64_t>());
}

std::size_t for_each_record(FileHeader& header, bool file_backed,
                            const std::function<void(const Record&)>& visit) {
    return RecordStream{header, file_backed, visit}.run();
}

}  // namespace mpiprof::perf
