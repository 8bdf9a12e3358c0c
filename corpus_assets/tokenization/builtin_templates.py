"""The chat templates that a recipe can name without a file."""

# Plain chats come out as bare ChatML. Tools, reasoning and calls are written as Hermes and Qwen do.
CHATML = r"""
{%- set has_system = messages and messages[0].role == 'system' %}
{%- if tools and not has_system %}
    {{- '<|im_start|>system\n<tools>\n' + tools | tojson + '\n</tools><|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
    {{- '<|im_start|>' + message.role + '\n' }}
    {%- if message.reasoning_content %}
        {{- '<think>\n' ~ message.reasoning_content ~ '\n</think>\n' }}
    {%- endif %}
    {{- message.content or '' }}
    {%- if tools and has_system and loop.first %}
        {{- '\n\n<tools>\n' + tools | tojson + '\n</tools>' }}
    {%- endif %}
    {%- for call in message.tool_calls or [] %}
        {{- '\n' if message.content or not loop.first else '' }}
        {{- '<tool_call>\n' + (call.function or call) | tojson + '\n</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\n' }}
{%- endif %}
""".strip()

SPEAKERS = r"""
{%- for message in messages %}
    {{- (message.name or message.role | capitalize) ~ ': ' ~ message.content }}
    {%- for call in message.tool_calls or [] %}
        {{- (' ' if message.content or not loop.first else '') + (call.function or call) | tojson }}
    {%- endfor %}
    {{- '' if loop.last else '\n' }}
{%- endfor %}
""".strip()
