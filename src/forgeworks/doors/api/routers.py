from forgeworks.doors.api import (
    accounts,
    agents,
    attachments,
    checkpoints,
    contract,
    conversation,
    decisions,
    editor,
    evidence,
    gateway,
    github,
    keys,
    local_model,
    memory,
    models,
    projects,
    publishing,
    recipes,
    search,
    server,
    session_skills,
    sessions,
    skill_sources,
    skills,
    steering,
    terminal,
    upkeep,
    workbench,
)

# The busiest first: a request is matched against each route in turn.
_BUSY = (gateway, conversation, sessions, workbench, terminal)
_RECORDS = (memory, evidence, search)
_WORK = (attachments, steering, decisions, checkpoints, publishing, session_skills, recipes)
_OTHERS = (editor, agents, models, local_model, projects, github, keys, accounts, upkeep, server)
_SKILLS = (skill_sources, skills)
API_ROUTERS = [module.router for module in (*_BUSY, *_WORK, *_RECORDS, *_OTHERS, *_SKILLS)]
API_ROUTERS.append(contract.router_for(tuple(API_ROUTERS)))
