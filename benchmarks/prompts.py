"""The characters that each of an agent's requests repeats: python -m benchmarks.prompts"""

import json

from agents.pipeline.stages import ROLES
from agents.roles.self_fix import SELF_FIX

if __name__ == "__main__":
    for role in (*ROLES.values(), SELF_FIX):
        system, schemas = len(json.dumps(role.system)), len(json.dumps(role.schemas))
        print(f"{role.name:12}{system:6} system prompt{schemas:6} schemas{system + schemas:6} in all")
