"""The reporter answers Remend's question. It is only data, for a run that a writer began."""

from agents import pipeline
from agents.errors import InputError
from bot import render
from bot.jobs.authorize import AuthorizedComment, asking_run
from bot.jobs.context import JobContext
from bot.jobs.discussion import DiscussionReader

GO_ON = "The reporter has answered your question, below. Go on with the task as it was set."


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Resume the run that asked the reporter a question, with their answer as quoted data.

    It counts as automatic work. Past those limits, Remend replies that it waits for a maintainer.
    """
    thread = ctx.thread
    if not (record := asking_run(thread, comment.message)):
        return
    run = thread.run(record)
    try:
        record.config = ctx.default_branch()[1]
        if why := ctx.automation_limit(record.config):
            raise InputError(f"Remend waits for a maintainer to ask again, since {why}")
    except InputError as error:
        ctx.comments.reply(
            comment.asker, render.message(render.as_sentence(error)), f"waits:{run.id}:{record.reports}"
        )
        return
    story = DiscussionReader(ctx.github, ctx.redact, comment, record.story).answer()
    remark = pipeline.feedback(run, "Remend", GO_ON, quoted=story.text, images=story.images)
    record.take_in(story.keys, story.notes)
    record.request([comment.asker], automatic=True)
    thread.state.seen.append(comment.key)
    thread.resume(record, [remark.model_copy(update={"automatic": True})], [comment.item])
