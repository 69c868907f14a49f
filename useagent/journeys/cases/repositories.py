from useagent.journeys.matrix import case, expect
from useagent.journeys.script import edit, shell
from useagent.journeys.world import World


@case("repository clone")
def clone(world: World) -> None:
    repository = world.lab.forge.create("team/cloned", {"notes.txt": "from the forge\n"})
    run = world.run(shell("git rev-parse HEAD > head; cat notes.txt >> head"), repos=[{"url": repository.url}])
    expect(world.look(run, "cat head"), f"{repository.git('rev-parse', 'main')}\nfrom the forge\n")
    expect(world.lab.forge.token in world.look(run, "env; cat .git/config"), False)


@case("edit, verify and pull request")
def pull_request(world: World) -> None:
    repository = world.lab.forge.create("team/fixed", {"sum.sh": "echo 5\n"})
    asked = {"repos": [{"url": repository.url}], "verify": 'test "$(sh sum.sh)" = 4', "publish": True}
    run = world.run(edit("sum.sh", "echo 5", "echo 4"), **asked)
    [pull] = world.lab.forge.github.pulls["team/fixed"]
    expect((run["pull_request_url"], pull["draft"]), (pull["html_url"], True))
    expect(repository.git("show", f"{pull['head']['ref']}:sum.sh"), "echo 4")
