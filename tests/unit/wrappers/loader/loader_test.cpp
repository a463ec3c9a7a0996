#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <random>

#include "tests/unit/scratch_folder.hpp"
#include "wrappers/inject/runtime/freestanding/elf_view.hpp"
#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/rundir/process_record.hpp"

namespace mpiprof {
namespace {

std::string path_after_forwarding(const LoaderPlan& plan, std::string_view own) {
    Environment environment;
    environment.set("LD_LIBRARY_PATH", own);
    return forward_variables(plan, environment).library_path;
}

TEST(Forwarding, TheShellsEntriesComeFirstAndOnce) {
    EXPECT_EQ(path_after_forwarding({.library_path = {{"/a", "/b"}}}, "/site:/b"), "/a:/b:/site");
    EXPECT_EQ(path_after_forwarding({.library_path = {{"/a"}}}, ""), "/a");
    EXPECT_EQ(path_after_forwarding({.library_path = {{"/a"}}, .forward = false}, "/site"), "/site");
}

TEST(Forwarding, TheLinesValueWinsOnlyInTheSectionThatGotIt) {
    const LoaderPlan plan{.library_path = {{"/shell"}, {"/line"}}};
    EXPECT_EQ(path_after_forwarding(plan, "/ompi/lib:/line"), "/ompi/lib:/line");
    EXPECT_EQ(path_after_forwarding(plan, "/line2"), "/shell:/line2");
}

TEST(Forwarding, EnvWinsOverAll) {
    const LoaderPlan plan{.library_path = {{"/shell"}, {"/line"}}, .variables = {"LD_LIBRARY_PATH=/env"}};
    EXPECT_EQ(path_after_forwarding(plan, "/line"), "/env");
}

TEST(LoaderPlan, SurvivesItsRecord) {
    const LoaderPlan plan{.library_path = {{"/a b"}, {""}},
                          .preload = {{"libx.so"}},
                          .forced = {{"libz.so.1", "/debug.so", "aa"},
                                     {"liby.so", "/l/liby.so", "bb", true},
                                     {"libx.so.2", "/l/libx.so", "cc", true}},
                          .audit = false,
                          .stop_before_main = true};
    Record record;
    add_loader_plan(record, plan);
    EXPECT_EQ(read_loader_plan(parse_record(format_record(record))), plan);
}

TEST(RecordWriter, WritesWhatRecordsRead) {
    const ScratchFolder scratch;
    const std::string file = scratch.path() / "lines.7.txt";
    const std::string awkward = std::string(30000, 'x') + "\\t\t\n";
    RecordWriter writer;
    writer.begin(scratch.path().native(), "lines", 7);
    writer.key("one").text(awkward).number(INT64_MIN).hex(0xab).key("two").save();
    const Record record = read_record(file).value_or(Record{});
    EXPECT_EQ(record.texts("one"), (std::vector<std::string>{awkward, "-9223372036854775808", "ab"}));
    EXPECT_NE(record.find("two"), nullptr);
}

TEST(ProcessRecord, DropsARestartedImageAndACutLineAndGivesAChildItsParentsLoads) {
    const ScratchFolder scratch;
    std::ofstream{scratch.path() / "process.9.txt"} << "image\t/p\tauditor\nload\t/early\ntls_wanted\t9\n"
                                                       "image\t/p\tauditor\nload\t/p\nstarted\t1\nload\t/cu";
    std::ofstream{scratch.path() / "process.10.txt"} << "image\t/p\tauditor\nforked_from\t9\nload\t/plugin\n";
    const std::vector<ProcessImage> images = read_process_images(scratch.path());
    ASSERT_EQ(images.size(), 2U);
    EXPECT_EQ(images[0].loads.size(), 1U);
    ASSERT_EQ(images[1].loads.size(), 2U);
    EXPECT_EQ(images[1].loads[0].path, "/p");
    EXPECT_TRUE(images[1].loads[1].dlopened);
}

TEST(ElfView, StaysInsideADamagedFile) {
    std::ifstream own_file{"/proc/self/exe", std::ios::binary};
    std::string image(std::istreambuf_iterator<char>{own_file}, {});
    const std::string start = image.substr(0, 1024);
    ASSERT_TRUE(ElfView::of_file(image).interpreter().starts_with('/'));
    std::mt19937 random{1};
    for (int round = 0; round < 5000; ++round) {
        image.replace(0, start.size(), start);
        for (int i = 0; i < 8; ++i) image[random() % start.size()] = static_cast<char>(random());
        const std::string_view bytes{image.data(), round % 2 == 0 ? image.size() : random() % image.size()};
        const ElfView view = ElfView::of_file(bytes);
        view.build_id();
        for (const std::string_view text : {view.interpreter(), view.text_of(view.find_dynamic(DT_NEEDED))}) {
            EXPECT_TRUE(text.empty() || (text.begin() >= bytes.begin() && text.end() < bytes.end()));
        }
    }
}

TEST(Starters, AreKnownWithAnyVersion) {
    EXPECT_TRUE(starts_other_programs("python3.11"));
    EXPECT_FALSE(starts_other_programs("shallow"));
    EXPECT_FALSE(starts_other_programs("2"));
}

}  // namespace
}  // namespace mpiprof
