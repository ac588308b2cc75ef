"""`translate FOLDER -o FOLDER`."""

from pathlib import Path

FILES = {
    "index.md": "# cat.\n",
    "app/en.json": '{"a": "dog."}',
    "app/own.po": 'msgid "cat."\nmsgstr "咪咪。"\n\nmsgctxt "pet"\nmsgid "cat."\nmsgstr ""\n',
    "app/package.json": '{"description": "cat."}',
    "empty.txt": "",
    "logo.png": "",
    ".git/HEAD.txt": "cat.",
}


def test_a_folder_is_translated_into_one_inside_it(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("PENALTY_BEAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path("docs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("docs", name).write_text(text, "utf-8")
    command = ["translate", "docs", "-o", "docs/zh/", "-m", trained, "--review", "r.csv"]
    assert cli(*command)[0] == 0
    status, _, err = cli(*command)
    assert (status, "Translated 3 message(s)" in err) == (0, True)
    assert "package.json is a file of settings" in err and "not copied: .png" in err
    out = Path("docs/zh")
    made = {str(p.relative_to(out)): p.read_text("utf-8") for p in out.rglob("*") if p.is_file()}
    assert made.keys() == {"index.md", "app/en.json", "app/own.po", "empty.txt"}
    assert made["index.md"].startswith("# 小猫。") and made["app/en.json"] == '{"a": "小狗。"}'
    assert made["app/own.po"].count("咪咪。") == 2
    assert "docs/index.md, line 1" in Path("r.csv").read_text("utf-8")
    (out / "index.md").write_text("mine")
    assert "--overwrite" in cli(*command)[2]
    assert "would destroy" in cli("translate", "docs", "-o", "docs")[2]
