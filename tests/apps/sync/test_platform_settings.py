"""Settings are copied into a new translation, and a language may then have its own."""


def test_a_language_keeps_its_own_order_of_dates(project):
    source = "en:\n  a: cat.\n  date:\n    order: [:year, :month]\n  round_mode: default\n"
    project["en/a.yml"] = source
    project.sync_and_verify()
    assert project["zh/a.yml"] == source.replace("en:", "zh:").replace("cat.", "小猫。")
    project["zh/a.yml"] = own = project["zh/a.yml"].replace(":year, :month", ":month, :year")
    project["en/a.yml"] = source + "  b: dog.\n"
    project.sync_and_verify()
    assert project["zh/a.yml"] == own + "  b: 小狗。\n"


def test_a_directive_follows_its_source(project):
    page = ":::{figure} a.png\n:align: left\n\ncat.\n:::\n\n```{note}\ndog.\n```\n"
    for source in (page, page.replace("left", "right")):
        project["en/a.md"] = source
        project.sync_and_verify()
        assert project["zh/a.md"] == source.replace("cat.", "小猫。").replace("dog.", "小狗。")


def test_the_names_of_days_are_cldrs_until_a_person_changes_one(project):
    shape = "{}:\n  date:\n    abbr_day_names: [{}]\n".format
    project["en/a.yml"] = shape("en", "Sun, Mon, Tue, Wed, Thu, Fri, Sat")
    project.sync_and_verify()
    assert project["zh/a.yml"] == shape("zh", "周日, 周一, 周二, 周三, 周四, 周五, 周六")
    project.edit("zh/a.yml", "周日", "周天")
    project.sync_and_verify()
    assert "周天" in project["zh/a.yml"]
