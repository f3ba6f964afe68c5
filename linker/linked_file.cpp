#include "linker/linked_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/xxhash.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "checker/support/error.h"

namespace stackcheck {
namespace {

class LinkedFile {
 public:
  LinkedFile(std::string path, Elf_Cmd mode) : path_(std::move(path)) {
    elf_version(EV_CURRENT);
    descriptor_ = open(path_.c_str(), (mode == ELF_C_RDWR ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (descriptor_ < 0) throw InputError(path_, strerror(errno));
    elf_ = elf_begin(descriptor_, mode, nullptr);
  }
  ~LinkedFile() {
    elf_end(elf_);
    close(descriptor_);
  }
  LinkedFile(const LinkedFile&) = delete;
  LinkedFile& operator=(const LinkedFile&) = delete;

  Elf* elf() const { return elf_; }

  // Takes the result of a libelf call, for which null or zero is a failure.
  template <typename T>
  T require(T result) const {
    if (!result) throw InputError(path_, elf_errmsg(-1));
    return result;
  }

  GElf_Ehdr header() const {
    GElf_Ehdr header;
    return *require(gelf_getehdr(elf_, &header));
  }

  GElf_Shdr headerOf(Elf_Scn* section) const {
    GElf_Shdr header;
    return *require(gelf_getshdr(section, &header));
  }

  llvm::StringRef bytes() const {
    size_t size = 0;
    const char* start = require(elf_rawfile(elf_, &size));
    return {start, size};
  }

  void writeDurably(llvm::StringRef bytes, size_t offset) const {
    while (!bytes.empty()) {
      const ssize_t count =
          pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (count <= 0) break;
      bytes = bytes.drop_front(count);
      offset += count;
    }
    if (!bytes.empty() || fsync(descriptor_) != 0) throw InputError(path_, strerror(errno));
  }

  // Gives a section new contents at `end`, and moves that past them.
  void place(Elf_Scn* section, GElf_Shdr header, Elf_Data* data, std::string& contents,
             uint64_t& end) const {
    *require(data) = {contents.data(), ELF_T_BYTE, EV_CURRENT, contents.size(), 0, 1};
    header.sh_offset = llvm::alignTo(end, sizeof(uint64_t));
    header.sh_size = contents.size();
    require(gelf_update_shdr(section, &header));
    end = header.sh_offset + header.sh_size;
  }

 private:
  std::string path_;
  int descriptor_ = -1;
  Elf* elf_ = nullptr;
};

}  // namespace

bool isLinkedElf(const std::string& path) {
  const LinkedFile file(path, ELF_C_READ_MMAP);
  return elf_kind(file.elf()) == ELF_K_ELF && file.header().e_type != ET_REL;
}

std::string hashLoadableBytes(const std::string& path) {
  const LinkedFile file(path, ELF_C_READ_MMAP);
  const GElf_Ehdr header = file.header();
  std::vector<uint64_t> words{header.e_entry};
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(file.elf(), index, &segment) != nullptr; ++index) {
    if (segment.p_type != PT_LOAD) continue;
    const llvm::StringRef bytes = file.bytes().slice(
        std::max<uint64_t>(segment.p_offset, header.e_ehsize), segment.p_offset + segment.p_filesz);
    words.insert(words.end(),
                 {segment.p_vaddr, segment.p_paddr, segment.p_memsz, llvm::xxh3_64bits(bytes)});
  }
  return llvm::utohexstr(
      llvm::xxh3_64bits(llvm::join(
          llvm::map_range(words, [](uint64_t word) { return llvm::utohexstr(word); }), " ")),
      /*LowerCase=*/true, /*Width=*/16);
}

void appendNoteSection(const std::string& path, std::string_view name, std::string notes) {
  const std::string original = LinkedFile(path, ELF_C_READ_MMAP).bytes().str();
  const LinkedFile file(path, ELF_C_RDWR);
  // With no LAYOUT libelf moves things. With no DIRTY, or unread sections, it corrupts the table.
  elf_flagelf(file.elf(), ELF_C_SET, ELF_F_LAYOUT | ELF_F_DIRTY);
  for (Elf_Scn* each = nullptr; (each = elf_nextscn(file.elf(), each)) != nullptr;) {
    elf_getdata(each, nullptr);
  }
  size_t namesIndex = 0;
  if (elf_getshdrstrndx(file.elf(), &namesIndex) != 0 || namesIndex == SHN_UNDEF) {
    throw InputError(path, "has no section table to add a note to");
  }
  Elf_Scn* namesSection = file.require(elf_getscn(file.elf(), namesIndex));
  const GElf_Shdr namesHeader = file.headerOf(namesSection);
  std::string names =
      llvm::StringRef(original).substr(namesHeader.sh_offset, namesHeader.sh_size).str();
  const GElf_Shdr noteHeader{.sh_name = static_cast<GElf_Word>(names.size()),
                             .sh_type = SHT_NOTE,
                             .sh_addralign = sizeof(GElf_Word)};
  names.append(name).push_back('\0');

  uint64_t end = original.size();
  file.place(namesSection, namesHeader, elf_getdata(namesSection, nullptr), names, end);
  Elf_Scn* noteSection = file.require(elf_newscn(file.elf()));
  file.place(noteSection, noteHeader, elf_newdata(noteSection), notes, end);
  GElf_Ehdr header = file.header();
  header.e_shoff = llvm::alignTo(end, sizeof(uint64_t));
  file.require(gelf_update_ehdr(file.elf(), &header));
  file.require(elf_update(file.elf(), ELF_C_WRITE) >= 0);
  // libelf has zeroed the gaps between sections, and linkers put code there.
  file.writeDurably(llvm::StringRef(original).substr(header.e_ehsize), header.e_ehsize);
}

}  // namespace stackcheck
