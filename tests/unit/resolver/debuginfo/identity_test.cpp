#include "resolver/debuginfo/identity.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "resolver/debuginfo/file_search.hpp"
#include "resolver/debuginfo/remedy/advice.hpp"
#include "tests/unit/scratch_folder.hpp"

namespace mpiprof {
namespace {

constexpr const char* md5_id = "00112233445566778899aabbccddeeff";

std::string padded(std::string build_id) {
    build_id.resize(40, '0');
    return build_id;
}

std::shared_ptr<const ElfFile> this_program() {
    return ElfFile::open(std::filesystem::canonical("/proc/self/exe"));
}

TEST(OpenedFiles, AreSharedUntilTheFileIsReplaced) {
    const ScratchFolder folder;
    const std::string path = folder.path() / "program";
    std::filesystem::copy_file(this_program()->path(), path);
    OpenedFiles files;
    const std::shared_ptr<const ElfFile> first = files.open(path);
    EXPECT_EQ(files.open(path), first);

    std::filesystem::rename(folder.write("next", "no longer a program"), path);
    EXPECT_THROW(files.open(path), Error);
}

TEST(BuildId, OldPerfPadsShortIdsWithZeros) {
    EXPECT_TRUE(same_build_id(padded(md5_id), md5_id));
    EXPECT_FALSE(same_build_id(std::string{md5_id} + "00000001", md5_id));
    EXPECT_FALSE(same_build_id(std::string{md5_id} + "00", md5_id));
    EXPECT_EQ(build_id_spellings(padded(md5_id)), (std::vector<std::string>{padded(md5_id), md5_id}));
}

TEST(BuildId, PerfCutsLongIds) {
    EXPECT_TRUE(same_build_id(padded(md5_id), padded(md5_id) + "abcd"));
    EXPECT_FALSE(same_build_id(md5_id, std::string{md5_id} + "abcd"));
}

TEST(BuildId, NoIdMatchesNothing) {
    EXPECT_FALSE(same_build_id("", ""));
    EXPECT_FALSE(same_build_id(padded(""), "0000"));
    EXPECT_FALSE(same_build_id(padded(md5_id), ""));
}

TEST(BuildId, OnlyHexBecomesAPath) {
    EXPECT_TRUE(build_id_spellings("../../etc").empty());
    EXPECT_TRUE(build_id_spellings("ab").empty());
    EXPECT_EQ(build_id_path("abcdef"), ".build-id/ab/cdef");
}

TEST(Mappings, ASplitMappingFitsAndAnotherSizeOrOffsetDoesNot) {
    const auto file = this_program();
    const Segment code = *std::ranges::find(file->segments(), true, &Segment::executable);
    constexpr std::uint64_t page = 4096;
    constexpr std::uint64_t largest_page = 65536;
    const std::uint64_t begin = value(code.offset) / page * page;
    const std::uint64_t size = (value(code.offset) + code.file_size + page - 1) / page * page - begin;
    const auto fits = [&](const std::vector<MappedExtent>& extents) { return fits_mappings(*file, extents); };

    EXPECT_TRUE(fits({{FileOffset{begin}, size}}));
    EXPECT_TRUE(fits({{FileOffset{begin + page}, size - page}, {FileOffset{begin}, page}}));
    EXPECT_FALSE(fits({{FileOffset{begin}, size - largest_page}}));
    EXPECT_FALSE(fits({{FileOffset{begin + page}, size}}));
}

TEST(FileFinder, APaddedBuildIdIsVerified) {
    const auto file = this_program();
    if (file->build_id().empty()) GTEST_SKIP() << "this program was linked without a build-id";
    const ModuleFiles files =
        FileFinder{{}}.find({.path = file->path(), .build_id = padded(file->build_id())}, Reach::local);
    EXPECT_TRUE(files.verified);
    EXPECT_NE(files.code, nullptr);
}

TEST(FileFinder, TheRunsCopyStandsForAFileThatOnlyANodeHad) {
    const auto file = this_program();
    const Module module{.path = "/no/such/program",
                        .stamp = FileStamp{.code_hash = hash_code(*file)},
                        .saved_copy = file->path()};
    const ModuleFiles files = FileFinder{{}}.find(module, Reach::local);
    EXPECT_TRUE(files.verified);
    EXPECT_EQ(files.candidates.at(0).found_by, "the run's copy");
}

TEST(FileFinder, AStampWithoutHashHoldsAFileToItsSizeAndTime) {
    const std::string path = this_program()->path();
    struct stat status {};
    ASSERT_EQ(stat(path.c_str(), &status), 0);
    const auto size = static_cast<std::uint64_t>(status.st_size);
    const std::int64_t time = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
    const auto reason = [&](FileStamp stamp) {
        return FileFinder{{}}.find({.path = path, .stamp = stamp}, Reach::local).candidates.at(0).reason;
    };

    EXPECT_EQ(reason({size, time}), "same size and time");
    EXPECT_EQ(reason({size + 1, time}), "size or time differs");
    EXPECT_EQ(reason({size, time - 1}), "size or time differs");
}

TEST(FileFinder, AKernelImageIsTakenOnlyByBuildId) {
    const auto image = this_program();
    if (image->build_id().empty()) GTEST_SKIP() << "this program was linked without a build-id";
    const ScratchFolder root;
    std::filesystem::create_directory(root.path() / "boot");
    std::filesystem::copy_file(image->path(), root.path() / "boot/vmlinux-0.1-test");
    const FileFinder finder{{.sysroot = root.path()}};
    const auto verdict = [&](const std::string& build_id) {
        const Module kernel{
            .kind = ModuleKind::kernel, .build_id = build_id, .kernel = {.release = "0.1-test"}};
        return finder.find(kernel, Reach::local).candidates.at(0);
    };

    EXPECT_TRUE(verdict(image->build_id()).accepted);
    EXPECT_EQ(verdict(md5_id).reason, "build-id differs");
    EXPECT_FALSE(verdict("").accepted);
}

TEST(KernelAdvice, FitsTheKernelAndNotOnlyThisSystem) {
    const ScratchFolder root;
    std::filesystem::create_directory(root.path() / "etc");
    const auto advice = [&](const std::string& system, const std::string& release) {
        std::ofstream{root.path() / "etc/os-release"} << "ID=" << system << '\n';
        Distribution distribution{root.path()};
        const Module kernel{.kind = ModuleKind::kernel,
                            .build_id = md5_id,
                            .kernel = {.release = release, .anchor_address = RuntimeAddress{1}}};
        return naming_remedy(kernel, {}, &distribution);
    };
    const std::vector<std::array<std::string, 3>> cases{
        {"debian", "6.1.0-18-amd64", "apt-get download linux-image-6.1.0-18-amd64-dbg"},
        {"debian", "6.1.0-18-cloud-arm64", "apt-get download"},
        {"debian", "6.12.38+deb13-amd64", "apt-get download"},
        {"debian", "6.9.7-arch1-1", "--debug-dir FOLDER with the vmlinux"},
        {"debian", "5.15.153.1-microsoft-standard-WSL2", "--debug-dir FOLDER with the vmlinux"},
        {"debian", "5.15.0-91-generic", "debuginfod.ubuntu.com"},
        {"debian", "4.18.0-513.el8.x86_64", "--debug-dir FOLDER with the vmlinux"},
        {"rhel", "4.18.0-513.el8.x86_64", "kernel-debuginfo-4.18.0-513.el8.x86_64"},
        {"rhel", "6.1.0-18-amd64", "debuginfod.debian.net"}};
    unsetenv("DEBUGINFOD_URLS");  // a server that was asked already is not advised
    for (const auto& [system, release, expected] : cases)
        EXPECT_NE(advice(system, release).find(expected), std::string::npos) << advice(system, release);
}

}  // namespace
}  // namespace mpiprof
