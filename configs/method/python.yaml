# A class in your own file. Give its constructor's arguments as +method.<name>=...
_target_: ???  # path/to/file.py:Class, or package.module:Class
name: null  # null for the class's name
label: null
python: null  # another environment's interpreter; null for this one
revision: null  # while this stays the same, finished conversions are reused
working_dir: null  # where it runs and imports from; null for the current folder
time_limit: 300  # seconds for one pair
