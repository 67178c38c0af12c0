"""The same conversations in Inspect AI, whose own environment runs this file."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import materialize_media


async def question(turn: dict) -> ChatMessageUser:
    images = [ContentImage(image=await materialize_media(path)) for path in turn["images"]]
    return ChatMessageUser(content=[ContentText(text=turn["text"]), *images] if images else turn["text"])


@solver
def ask_each_question(replies: str) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        heard = {}
        for turn in state.metadata["turns"]:
            state.messages.append(await question(turn))
            state = await generate(state)
            heard[turn["step"]] = state.output.completion
        with Path(replies).open("a") as file:
            print(json.dumps(heard), file=file)
        return state

    return solve


@task
def conversations(plan: str, replies: str) -> Task:
    content = json.loads(Path(plan).read_text())
    samples = [
        Sample(input=[ChatMessageSystem(content=content["system"])], metadata={"turns": turns})
        for turns in content["cases"]
    ]
    return Task(dataset=samples, solver=ask_each_question(replies))
