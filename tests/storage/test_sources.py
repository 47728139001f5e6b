"""Archives, pipes, and files that change while they are read."""

import gzip
import io
import json
import os
import pickle
import shutil
import stat
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest
from support import DEMO, coco, listing, put, refusal, results, tree, voc

import evalkit
from evalkit.adapters.coco import sharing
from evalkit.storage import archives
from evalkit.storage.disk import Disk
from evalkit.storage.opening import Opened

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and descriptors")
LABEL_SUFFIXES = (".json", ".xml", ".txt")
BOX = (10, 20, 30, 40)
PETS = coco([("a", "cat", BOX), ("b", "dog", BOX)])


def pack(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return name


def many(score, count=30_000):
    """Over 2 MiB of detections, of which the first is on the cat."""
    rows = results([("a", "cat", BOX, score)] + [("b", "dog", (100, 0, 5, 5), score)] * count)
    return json.dumps(rows).encode()


def test_a_roboflow_zip_with_its_pictures():
    put(
        {
            "r/data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: [cat, dog]",
            "r/README.roboflow.txt": "This dataset was exported",
            "r/train/images/a.jpg": (400, 200),
            "r/train/labels/a.txt": "0 0.5 0.5 0.5 0.5",
            "r/valid/images/b.jpg": (200, 100),
            "r/valid/labels/b.txt": "1 0.125 0.4 0.15 0.4",
        }
    )
    pack("export.zip", tree("r"))
    picture = Path("r/valid/images/b.jpg").read_bytes()
    shutil.rmtree("r")
    assert listing(evalkit.read("export.zip", split="val")) == [("b", "dog", 10, 20, 40, 60)]
    assert evalkit.check("export.zip").pictures_checked == 2
    evalkit.convert("export.zip", "out", "voc", pictures="copy", strict=True, verify=True)
    assert Path("out/JPEGImages/b.jpg").read_bytes() == picture
    evalkit.report("export.zip", evalkit.from_arrays(["b"], ["cat"], [[0, 0, 9, 9]], [0.9]))
    assert "data:image/jpeg" in Path("report.html").read_text("utf-8")
    assert "--pictures copy" in refusal(evalkit.convert, "export.zip", "o", "voc", pictures="link")
    assert sorted(path.name for path in Path().iterdir()) == ["export.zip", "out", "report.html"]


@pytest.mark.parametrize("format", [format.name for format in evalkit.formats()])
def test_a_zip_as_macos_makes_it_reads_as_its_folder(format):
    target = next(each for each in evalkit.formats() if each.name == format)
    evalkit.convert(
        PETS, "set" if target.writes == "folder" else f"set/x.{target.suffixes[0]}", format
    )
    put({"set/images/train/a.jpg" if format == "yolo" else "set/a.jpg": (200, 100)})
    members = {f"my set/{name}": content for name, content in tree("set").items()}
    litter = {f"__MACOSX/{name}": b"\0\5" for name in members} | {"my set/.DS_Store": b"\0"}
    packed, plain = (evalkit.read(p, format) for p in (pack("x.zip", members | litter), "set"))
    assert packed.images.names == plain.images.names
    assert packed.boxes.xywh.tolist() == plain.boxes.xywh.tolist() != []


def test_names_in_a_zip_are_utf8_even_where_it_does_not_say_so():
    pack("x.zip", {"caf__.xml": voc(("cat", BOX))})
    put({"x.zip": Path("x.zip").read_bytes().replace(b"caf__", "café".encode())})
    assert evalkit.read("x.zip").images.stems == ("café",)


def test_the_pictures_can_be_a_zip_of_their_own():
    pack("pictures.zip", {f"val/{name}": data for name, data in tree(DEMO / "images").items()})
    shutil.copytree(DEMO / "labels", "y")
    sizes = evalkit.in_pixels(evalkit.read("y", images="pictures.zip")).images.size
    assert sizes.tolist() == [[480, 300]] * 90


def test_nothing_in_a_zip_leads_to_the_disk():
    put({"outside/labels/a.txt": "0 .5 .5 1 1", "outside/images/a.jpg": (8, 8)})
    settings = (
        f"path: {Path('outside').resolve()}\ntrain: images\nval: ../outside/images\nnames: [a]"
    )
    assert "found no images" in refusal(evalkit.read, pack("x.zip", {"data.yaml": settings}))


def link_to(target):
    member = zipfile.ZipInfo("b.xml")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return {"a.xml": voc(), member: target}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"../a.xml": voc()}, "outside"),
        ({"/etc/a.xml": voc()}, "outside"),
        ({"C:\\a.xml": voc()}, "outside"),
        (link_to("../a.xml"), "outside"),
        (link_to("c.xml"), "link"),
        ({"a/" * 40 + "a.xml": voc()}, "deep"),
        ({}, "holds no files"),
    ],
)
def test_unsafe_zips(members, words):
    assert words in refusal(evalkit.read, pack("x.zip", members))


def test_a_link_within_a_zip_is_its_target():
    assert evalkit.read(pack("x.zip", link_to("a.xml"))).images.stems == ("a", "b")


def test_damaged_and_encrypted_archives():
    whole = Path(pack("x.zip", {"a.json": json.dumps(PETS)})).read_bytes()
    directory = whole.index(b"PK\x01\x02")
    put(
        {
            "cut.zip": whole[:-30],
            "flipped.zip": whole[:50] + bytes([whole[50] ^ 255]) + whole[51:],
            "secret.zip": whole[: directory + 8] + b"\1" + whole[directory + 9 :],
            "cut.json.gz": gzip.compress(json.dumps(PETS).encode())[:-12],
        }
    )
    for name in ("cut.zip", "flipped.zip", "cut.json.gz"):
        assert "damaged" in refusal(evalkit.read, name)
    assert "password" in refusal(evalkit.read, "secret.zip")
    with tarfile.open("x.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"), io.BytesIO())
    assert "unpack it" in refusal(evalkit.read, "x.tar.gz")


def test_archives_that_unpack_past_the_limits(monkeypatch):
    settings = pack("x.zip", {"data.yaml": "names: [a]" + " " * (5 << 20)})
    assert "over the limit of 4 MiB" in refusal(evalkit.read, settings)
    monkeypatch.setattr(archives, "EXPANSION_FLOOR", 1 << 20)
    blanks = b"[" + b" " * (9 << 20) + b"]"
    put({"x.json.gz": gzip.compress(blanks)})
    for name in ("x.json.gz", pack("x.zip", {"x.json": blanks})):
        assert "250 times its size" in refusal(evalkit.read, name)


@pytest.mark.parametrize("name", ["x.json", "x.csv", "x.xml"])
def test_gzip(name):
    evalkit.convert(PETS, name, {"json": "coco", "csv": "csv", "xml": "cvat"}[name[2:]])
    put({f"{name}.gz": gzip.compress(Path(name).read_bytes())})
    assert listing(evalkit.read(f"{name}.gz")) == listing(evalkit.read(PETS))


@pytest.mark.parametrize("format", ["coco", "voc", "yolo", "labelme", "kitti"])
@pytest.mark.parametrize("keeps_plain", [False, True])
def test_gzipped_files_in_a_folder_count_once(format, keeps_plain):
    evalkit.convert(PETS, "labels", format, val_fraction=0.5)
    whole = evalkit.read("labels")
    for path in [path for path in Path("labels").rglob("*") if path.suffix in LABEL_SUFFIXES]:
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        if not keeps_plain:
            path.unlink()
    read = evalkit.read("labels")
    assert read.boxes.xywh.tolist() == whole.boxes.xywh.tolist()
    assert (sorted(read.images.stems), read.classes.names) == (["a", "b"], ("cat", "dog"))


def test_a_damaged_gzip_in_a_folder_is_named():
    put({"labels/train.json": PETS, "labels/val.json.gz": gzip.compress(b"{}" * 99)[:-12]})
    assert "val.json.gz" in refusal(evalkit.read, "labels")


def test_a_zip_where_one_file_is_needed():
    archive = pack("x.zip", {"data.yaml": "names: [cat]"})
    assert "is a zip" in refusal(evalkit.read, PETS, names=archive)
    assert "name x.zip itself" in refusal(evalkit.read, "x.zip/data.yaml")


@posix
@pytest.mark.parametrize("piped", [True, False])
@pytest.mark.parametrize("name", ["/dev/stdin", "-"])
def test_standard_input_is_read_whole(piped, name):
    put({"t.json": PETS, "d.json": many(0.5, 200_000)})  # large enough for helpers
    command = [sys.executable, "-m", "evalkit", "evaluate", "t.json", name, "--json"]
    with open("d.json", "rb") as file:
        feed = {"input": file.read()} if piped else {"stdin": file}
        printed = json.loads(
            subprocess.run(command, capture_output=True, check=True, **feed).stdout
        )
    assert (printed["detections"], printed["map"]) == (200_001, 0.5)


@posix
def test_named_pipes_are_opened_once_and_in_order():
    contents = {
        "names": "cat\ndog",
        "truth": json.dumps(PETS),
        "found": json.dumps(results([("a", "cat", BOX, 0.9)])),
    }
    for name in contents:
        os.mkfifo(name)
    threading.Thread(target=put, args=(contents,), daemon=True).start()
    compared = evalkit.compare("truth", "found", "found", names="names", resamples=20)
    assert (compared.baseline, compared.candidate) == (0.5, 0.5)


@posix
def test_a_file_that_is_replaced_meanwhile_is_read_as_it_was(monkeypatch):
    monkeypatch.setenv("EVALKIT_WORKERS", "3")
    monkeypatch.setattr(sharing, "PARTS_WORTH_A_HELPER", 1)
    put({"d.json": many(0.25), "new.json": many(0.75)})
    with sharing.opened_ahead("d.json") as opened:
        os.replace("new.json", "d.json")
        assert set(evalkit.read(opened).boxes.score.tolist()) == {0.25}


@pytest.mark.parametrize("content", [b"", many(0.5)], ids=["emptied", "rewritten"])
def test_a_file_that_is_rewritten_in_place_is_refused(content):
    put({"d.json": many(0.25)})
    opened = Opened("d.json")
    assert opened.place.file.size > 1 << 20
    put({"d.json": content})
    assert "changed while" in refusal(evalkit.read, opened)


def test_a_folder_whose_files_are_swapped_meanwhile_is_refused(monkeypatch):
    put({"v/a.xml": voc(), "v/b.xml": voc(), "new.xml": voc(("cat", BOX))})
    os.utime("v", (0, 0))
    real = Disk.open

    def swapping(self, path, limit):
        if path.endswith("b.xml"):
            self._began = 0  # a file system's clock is too coarse for so quick a swap
            os.replace("new.xml", "v/a.xml")
        return real(self, path, limit)

    monkeypatch.setattr(Disk, "open", swapping)
    assert "changed while" in refusal(evalkit.read, "v")


def test_a_dataset_outlives_its_file_and_the_working_folder(tmp_path):
    mask = [[10, 20, 40, 20, 40, 60] * 20]
    put({"x.json": coco([("a", "cat", BOX, {"segmentation": mask})] * 3000), "a.jpg": (200, 100)})
    put({"b.jpg": (200, 100), "elsewhere/x": ""})
    dataset = evalkit.read("x.json")
    os.remove("x.json")
    os.chdir("elsewhere")
    evalkit.write(pickle.loads(pickle.dumps(dataset)), "out", "coco", pictures="copy")
    written = json.loads(Path("out/annotations/instances_default.json").read_text())
    assert [each["segmentation"] for each in written["annotations"]] == [mask] * 3000
