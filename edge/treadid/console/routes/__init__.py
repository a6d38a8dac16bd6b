"""The API's routes, one module for each subject. `app.py` lists their routers."""
