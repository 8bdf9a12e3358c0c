"""What a build counts while it writes chats, and says of them. None of it drops a chat."""

from collections.abc import Mapping

TEMPLATE_FAILED = "bad_row.template"
UNWRITTEN = "unwritten_field."  # followed by the field's name
MAX_FIELDS_NAMED = 12

NOTES = {
    "reasoning_left_out": (
        "hold reasoning that the template leaves out. Many templates keep only the last "
        'answer\'s; "chat_template: chatml" keeps all.'
    ),
    "tools_left_out": (
        "hold tool definitions that they never call, and that the template leaves out. "
        '"chat_template: chatml" writes them.'
    ),
    "calls_without_tools": (
        "call a tool that they do not define. If the definitions are in a column, name it with "
        '"tools".'
    ),
    "respelt": (
        "could not be rendered whole as they stand, so their content, arguments or tools were "
        "given to the template in a form that it reads. Their ids differ from what "
        "apply_chat_template gives for the rows."
    ),
    "typed_markers": (
        "have a control token typed in a message. It is encoded as ordinary text, where "
        "apply_chat_template would give the control id."
    ),
    "weights_ignored": (
        'mark an answer as not to be trained on, but "loss: all" trains on everything. Remove '
        "that option to leave those answers out of the mask."
    ),
    "weights_rounded": "weigh an answer by neither 0 nor 1. A mask cannot, so it counts as 1.",
}


def note_sentences(source: str, counts: Mapping[str, int]) -> list[str]:
    """`counts` has the number of `chats` that were encoded, and how many of them drew each note."""
    sentences = [
        f'{counts[name]:,} of the {counts["chats"]:,} chats of source "{source}" {sentence}'
        for name, sentence in NOTES.items()
        if counts.get(name)
    ]
    if count := counts.get("strings"):
        sentences.append(
            f'{count:,} rows of source "{source}" are strings, so no chat template writes them or '
            "their tools. To make turns of them, write the prompt as one: "
            "'prompt: [{role: user, content: \"{COLUMN}\"}]'."
        )
    if fields := [name.removeprefix(UNWRITTEN) for name in counts if name.startswith(UNWRITTEN)]:
        sentences.append(
            f'Turns of source "{source}" have fields that the template does not write: '
            f"{', '.join(fields[:MAX_FIELDS_NAMED])}. If one holds text to train on, move it into "
            'the content, reasoning or calls in a function given as "messages: {call: …}".'
        )
    return sentences
