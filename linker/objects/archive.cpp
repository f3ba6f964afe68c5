#include "linker/objects/archive.h"

#include <llvm/Object/Archive.h>

#include "checker/image/elf_file.h"
#include "checker/support/error.h"

namespace stackcheck::objects {
namespace {

void orFail(const InputFile& file, llvm::Error error) {
  if (error) throw InputError(file.path, "corrupt or cut archive: " + toString(std::move(error)));
}

template <class T>
T orFail(const InputFile& file, llvm::Expected<T> value) {
  orFail(file, value.takeError());
  return std::move(*value);
}

// The GNU index: a count, the offset of each symbol's member, then the names. LLVM's reader of it
// trusts the count, and so reads past the end of a corrupt one.
template <class Visit>
void readIndex(const InputFile& file, llvm::StringRef table, unsigned width, Visit visit) {
  const auto number = [width](ByteReader& in) {
    return llvm::byteswap(in.fixed(width)) >> (64 - 8 * width);
  };
  ByteReader names({table.bytes_begin(), table.size()}, 0, file.path, "archive index");
  const uint64_t count = std::min<uint64_t>(number(names), table.size());
  for (ByteReader offsets = names.part(count * width); offsets.left() != 0;) {
    visit(names.text(), number(offsets));
  }
}

}  // namespace

Archive::Archive(InputFile file) : file_(std::move(file)) {
  using Reader = llvm::object::Archive;
  const auto archive = orFail(file_, Reader::create({asText(file_.bytes), file_.path}));
  thin_ = archive->isThin();
  std::unordered_map<uint64_t, size_t> memberAt;
  llvm::Error error = llvm::Error::success();
  for (const Reader::Child& child : archive->children(error)) {
    memberAt[child.getChildOffset()] = members_.size();
    if (thin_) {
      members_.push_back({orFail(file_, child.getFullName())});
      continue;
    }
    const uint64_t start = child.getDataOffset();
    const uint64_t size = orFail(file_, child.getSize());
    if (start > file_.bytes.size() || size > file_.bytes.size() - start) {
      throw InputError(file_.path, "corrupt or cut archive: a member reaches past its end");
    }
    members_.push_back({orFail(file_, child.getName()).str(), file_.bytes.subspan(start, size)});
  }
  orFail(file_, std::move(error));

  const bool wide = archive->kind() == Reader::K_GNU64;
  if (archive->hasSymbolTable() && (wide || archive->kind() == Reader::K_GNU)) {
    readIndex(file_, archive->getSymbolTable(), wide ? 8 : 4, [&](auto name, uint64_t offset) {
      const auto member = memberAt.find(offset);
      if (member == memberAt.end()) {
        throw InputError(file_.path, "corrupt or cut archive: its index names a missing member");
      }
      index_.try_emplace(name.substr(0, name.find("@@")), member->second);
    });
  }
  // An archiver with no LTO plug-in indexes only the marker of a slim object.
  if (index_.empty() || index_.contains("__gnu_lto_slim")) indexMembers();
}

void Archive::indexMembers() {
  for (size_t i = 0; i < members_.size(); ++i) {
    const InputFile member = open(members_[i]);
    if (member.isBitcode()) refuseInput(member);
    if (!member.isElf()) continue;
    indexed_.push_back(member.storage);
    for (const ElfSymbol& symbol : ElfFile(member).symbols(SHT_SYMTAB)) {
      if (!symbol.defined() || symbol.binding == STB_LOCAL) continue;
      refuseSlimObject(member, symbol.name);
      index_.try_emplace(symbol.name.substr(0, symbol.name.find("@@")), i);
    }
  }
}

InputFile Archive::open(const Member& member) const {
  const std::string label = file_.path + "(" + member.name + ")";
  return thin_ ? openInput(member.name, label) : InputFile{label, member.bytes, file_.storage};
}

std::optional<InputFile> Archive::takeDefining(std::string_view symbol) {
  const auto found = index_.find(symbol);
  if (found == index_.end() || std::exchange(members_[found->second].taken, true)) {
    return std::nullopt;
  }
  return open(members_[found->second]);
}

std::vector<InputFile> Archive::takeAll() {
  std::vector<InputFile> files;
  for (Member& member : members_) {
    if (std::exchange(member.taken, true)) continue;
    InputFile file = open(member);
    if (file.isElf() || file.isBitcode()) files.push_back(std::move(file));
  }
  return files;
}

void refuseSlimObject(const InputFile& file, std::string_view symbol) {
  if (symbol != "__gnu_lto_slim") return;
  throw InputError(file.path,
                   "an LTO object, which has no machine code yet; check the linked image");
}

}  // namespace stackcheck::objects
