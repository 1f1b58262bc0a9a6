import pytest

from bot.config.settings import Settings
from bot.local.apply import plan_patch
from bot.local.buffers import Buffers
from bot.local.clone import open_clone
from bot.local.revisions import commit_of
from tests.support.repos import as_file
from tests.support.working_copies import UserFolder


class User(UserFolder):
    def open(self):
        return open_clone(self.folder, Settings(data_dir=self.folder.parent / "data"))

    def plan(self, changes, earlier=None, editor=None):
        """The plan for a patch on HEAD that makes these changes, in place of the `earlier` ones."""
        with self.open() as clone:
            head = commit_of(clone.git)

            def tree(files):
                return clone.repository.tree_with(head, {path: as_file(file) for path, file in files.items()})

            buffers = Buffers(self.folder, editor)
            return plan_patch(clone, head, tree(changes), earlier and tree(earlier), None, buffers)

    def apply(self, changes, earlier=None, editor=None):
        """Returns the paths in conflict."""
        plan = self.plan(changes, earlier, editor)
        Buffers(self.folder, editor).perform(plan.writes)
        return [conflict.path for conflict in plan.conflicts]


@pytest.fixture
def make_user(tmp_path):
    return lambda files: User(tmp_path / "work", files)
